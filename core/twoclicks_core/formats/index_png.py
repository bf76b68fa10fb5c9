"""PNG files in which a pixel's value is the index of its class or object."""

from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from twoclicks_core.blobs import atomic_write
from twoclicks_core.errors import InputError
from twoclicks_core.images import open_image
from twoclicks_core.labels import naming

VOID = -1
"""Stands for 255 in an 8-bit file and 65535 in a 16-bit one."""

# VOC's colours: the bits of an index are dealt to red, green and blue in turn, from the top down.
_PALETTE = bytes(
    sum((index >> 3 * bit + channel & 1) << 7 - bit for bit in range(3))
    for index in range(256)
    for channel in range(3)
)


def encode_indices(indices: NDArray[np.uint16], highest: int) -> bytes:
    """`indices` is (h, w). The file has a palette, or 16 bits if the `highest` possible index passes 254."""
    image = Image.fromarray(indices.astype(np.uint8 if highest < 255 else np.uint16))
    if highest < 255:
        image.putpalette(_PALETTE)
    content = BytesIO()
    image.save(content, "PNG", compress_level=3)
    return content.getvalue()


def write_indices(path: Path, indices: NDArray[np.uint16], highest: int) -> None:
    with atomic_write(path, durable=False) as file:
        file.write(encode_indices(indices, highest))


def read_indices(path: Path, size: tuple[int, int] | None, highest: int) -> NDArray[np.int16]:
    """(h, w), checked against the image's `size` and the `highest` index in use."""
    with naming(str(path)):
        with open_image(path) as image:
            if image.mode not in ("1", "L", "P", "I", "I;16"):
                raise InputError("The file holds colours, not indices. Save it as a palette or grey PNG.")
            values = np.asarray(image).astype(np.int32)
        if size and size != image.size:
            raise InputError(
                f"The mask is {image.width} x {image.height} pixels, but should be {size[0]} x {size[1]}. "
                "Save it at the size of its upright image."
            )
        values[values == (65535 if image.mode.startswith("I") else 255)] = VOID
        if values.max() > highest:
            raise InputError(
                f"The mask has the index {values.max()}, but the classes end at {highest}. "
                "List every class in classes.txt, background first."
            )
    return values.astype(np.int16)
