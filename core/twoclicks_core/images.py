"""The one place that decodes images, so that every part of the product sees the same upright pixels."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from twoclicks_core.errors import InputError

Source = Path | bytes | IO[bytes]

MAX_BYTES = 400 * 2**20
TOO_LARGE = f"The file is over the limit of {MAX_BYTES // 2**20} MB. Scale it down or save it as JPEG."
MAX_PIXELS = 120_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
SUFFIXES = frozenset({".jpg", ".jpeg", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"})

# Our own limit replaces Pillow's, whose message does not say what to do.
Image.MAX_IMAGE_PIXELS = None


def upright_size(source: Source) -> tuple[int, int]:
    """(width, height) with the EXIF orientation applied, from the header where the format allows."""
    with open_image(source) as image:
        # Pillow turns a TIFF itself, and reports the turned size.
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def decode(source: Source, *, long_side: int | None = None) -> Image.Image:
    """The upright RGB image. Raises InputError for a file that is no image, cut off or too large.

    With `long_side`, a JPEG may come back smaller, but not below that size: this is several times faster.
    """
    with open_image(source) as image:
        if long_side is not None:
            scale = long_side / max(image.size)
            image.draft("RGB", (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image)


@contextmanager
def open_image(source: Source) -> Iterator[Image.Image]:
    """The file as it is stored. What goes wrong in reading it becomes an InputError."""
    try:
        with Image.open(BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(
                    f"The image is {image.width} x {image.height} pixels, over the limit of "
                    f"{MAX_PIXELS // 10**6} megapixels. Scale it down or cut it into tiles."
                )
            yield image
    except UnidentifiedImageError:
        raise InputError(
            "The file is not an image that can be read. Save it as JPEG, PNG, TIFF, WebP, BMP or GIF."
        ) from None
    except FileNotFoundError, PermissionError:
        raise
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(
            f"The image is cut off or damaged ({error}). Copy it again from the original."
        ) from None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Converting would clip at 255, and sensors seldom fill their 16 bits.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        values -= values.min()
        values *= 255 / (values.max() or 1)
        image = Image.fromarray(values.round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
