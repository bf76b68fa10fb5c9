"""The one place that decodes images, so that every part of the product sees the same upright pixels.

Wherever a path is taken, it may be that of a page, as `pages` gives them.
"""

import errno
import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, TiffImageFile

from twoclicks_core.colours import profile_transform, stretch, to_srgb
from twoclicks_core.errors import InputError
from twoclicks_core.tiff_pages import frame_path, page_frames, page_name, seek_page, split_frame

Source = Path | bytes | IO[bytes]

_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
"""No fault of an image. Even reading can need room, as a small upload may move to the disk only then."""

MAX_BYTES = 400 * 2**20
TOO_LARGE = f"The file is over the limit of {MAX_BYTES // 2**20} MB. Scale it down or save it as JPEG."
MAX_PIXELS = 120_000_000
LARGE_PIXELS = 25_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "HEIF")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".heic", ".heif", ".hif"}
)

_PHOTO_FORMATS = ("JPEG", "MPO", "HEIF")
_COMMON_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png", "BMP": ".bmp", "WEBP": ".webp"}
_PNG_EXIF_KEYWORDS = (b"exif", b"Raw profile type", b"XML:com.adobe")

# Our own limit replaces Pillow's, whose message does not say what to do.
Image.MAX_IMAGE_PIXELS = None
# The C library keeps freed blocks of up to 32 MB, so each thread would hold on to its largest image.
Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]
register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def is_large(size: tuple[int, int]) -> bool:
    """Whether an image of this (width, height) takes so much memory that each copy of it counts."""
    return size[0] * size[1] > LARGE_PIXELS


def upright_size(source: Source) -> tuple[int, int]:
    """(width, height) with the EXIF orientation applied, from the header where the format allows."""
    with open_image(source) as image:
        # Pillow turns a TIFF itself, and reports the turned size.
        turned = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def decode(source: Source, *, long_side: int | None = None) -> Image.Image:
    """The upright sRGB image. Raises InputError for a file that is no image, cut off or too large.

    With `long_side`, a JPEG may come back smaller, but not below that size: this is several times faster.
    """
    with open_image(source) as image:
        if long_side is not None:
            scale = long_side / max(image.size)
            image.draft("RGB", (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        return _load(image, source)


def pages(name: str, path: Path) -> list[tuple[str, Path]]:
    """The name and path of each image in a file. Only a TIFF is opened, and only it can hold several.

    The first is the file itself. The others' paths are not on disk: they are for this module to read.
    """
    if path.suffix.lower() not in (".tif", ".tiff"):
        return [(name, path)]
    with open_image(path) as image:
        later = enumerate(page_frames(image)[1:], 2)
        return [(name, path), *((page_name(name, page), frame_path(path, frame)) for page, frame in later)]


def decode_later_pages(source: Source) -> Iterator[tuple[int, Image.Image]]:
    """The frame and the upright sRGB image of each page after the first."""
    with open_image(source) as image:
        for frame in page_frames(image)[1:]:
            image.seek(frame)
            _check_size(image)
            yield frame, _load(image, source).copy()  # The next frame is read into the same memory.


def upright_file(path: Path) -> tuple[bytes | Path, str]:
    """A file that common tools read as `decode` does, and its suffix: `path` itself, or else a copy."""
    with open_image(path) as image:
        suffix = _COMMON_SUFFIXES.get(image.format or "")
        plain = image.mode in ("RGB", "L", "P") and not image.has_transparency_data and not _is_deep(image)
        still = not getattr(image, "is_animated", False)
        if suffix and plain and still and not profile_transform(image) and _orientation(image) == 1:
            return path, suffix
        copy = BytesIO()
        if image.format in _PHOTO_FORMATS:
            _load(image, path).save(copy, "JPEG", quality=95, subsampling="4:4:4")
            return copy.getvalue(), ".jpg"
        _load(image, path).save(copy, "PNG", compress_level=1)
        return copy.getvalue(), ".png"


@contextmanager
def open_image(source: Source) -> Iterator[ImageFile.ImageFile]:
    """The file as it is stored. What goes wrong in reading it becomes an InputError."""
    file, frame = split_frame(source) if isinstance(source, Path) else (source, None)
    try:
        with Image.open(BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS) as image:
            seek_page(image, frame)
            _check_size(image)
            yield image
    except UnidentifiedImageError:
        raise InputError(
            "The file is not an image that can be read. Save it as JPEG, PNG, TIFF, WebP, BMP, GIF or HEIC."
        ) from None
    except FileNotFoundError, PermissionError:
        raise
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno in _SHORTAGES:
            raise
        raise InputError(
            f"The image is cut off or damaged ({str(error).strip()}). Copy it again from the original."
        ) from None


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise InputError(
            f"The image is {image.width} x {image.height} pixels, over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels. Scale it down or cut it into tiles."
        )


def _load(file: ImageFile.ImageFile, source: Source) -> Image.Image:
    """The open frame. It may share its memory with `file`, as a copy would double what is needed."""
    deep = _is_deep(file) and file.mode in ("RGB", "RGBA")
    file.load()
    # Pillow keeps the upper 8 of 16 bits of colour, which leaves little of a sensor's 12.
    image = _stretch_colours(file, source) if deep and _contrast(file) < 64 else file
    ImageOps.exif_transpose(image, in_place=True)
    image = to_srgb(image._new(image.im))
    image.info = {}
    return image


def _is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether a file that is not loaded yet has more than 8 bits a channel."""
    if isinstance(image, TiffImageFile):
        return bool(max(image.tag_v2.get(BITSPERSAMPLE, [1])) > 8)
    return image.format == "PNG" and any(";16" in str(tile.args) for tile in image.tile)


def _contrast(image: Image.Image) -> int:
    used = np.flatnonzero(np.reshape(image.histogram(), (-1, 256))[:3].any(axis=0))
    return int(used[-1] - used[0])


def _stretch_colours(file: ImageFile.ImageFile, source: Source) -> Image.Image:
    """Reads the open frame again, with all of its bits. Like Pillow, OpenCV turns a TIFF but not a PNG."""
    import cv2  # It is slow to import, and few files need it.

    if isinstance(source, Path):
        content = np.memmap(split_frame(source)[0], np.uint8, "r").view(np.ndarray)
    else:
        stream = BytesIO(source) if isinstance(source, bytes) else source
        stream.seek(0)
        content = np.frombuffer(stream.read(), np.uint8)
    frames: Sequence[np.ndarray] = ()
    with suppress(cv2.error):
        _, frames = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, range=(file.tell(), file.tell() + 1))
    if not frames:
        raise ValueError("its 16 bits of colour cannot be read")
    image = Image.fromarray(stretch(frames[0][..., 2::-1]))
    if file.mode == "RGBA":
        image.putalpha(file.getchannel("A"))
    image.info = file.info
    return image


def _orientation(image: ImageFile.ImageFile) -> int:
    # To find EXIF that comes after a PNG's pixels, Pillow would decode them all.
    from_header = image.format == "PNG" and image.fp and not _may_have_exif(image.fp)
    exif = Image.Image.getexif(image) if from_header else image.getexif()
    orientation: int = exif.get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def _may_have_exif(png: IO[bytes]) -> bool:
    position = 8
    while png.seek(position) and len(start := png.read(32)) >= 8:
        length, kind = struct.unpack_from(">I4s", start)
        if kind == b"IEND":
            return False
        if kind == b"eXIf" or start[8:].startswith(_PNG_EXIF_KEYWORDS):
            return True
        position += length + 12
    return True  # It is cut off, which decoding will report.
