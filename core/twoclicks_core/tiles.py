"""Square JPEG parts of an upright image, so that a browser holds only what it shows. Safe to delete.

Level 0 is the full size. Each further level halves it, for as long as it stays larger than the preview.
"""

import math
import threading
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from twoclicks_core.blob_cache import find, remember
from twoclicks_core.blobs import BlobStore
from twoclicks_core.images import decode
from twoclicks_core.pictures import DECODERS, LONG_SIDES, as_jpeg, decoding_turn, original

SIDE = 1024
MARGIN = 8
"""Pixels of its neighbours around a tile, for smoothing to read. One JPEG block, so both compress alike."""

_turns = threading.BoundedSemaphore(DECODERS)


def grids(size: tuple[int, int]) -> list[tuple[int, int]]:
    """The (columns, rows) of each level of an image of this (width, height)."""
    levels = max(1, math.ceil(math.log2(max(size) / LONG_SIDES["preview"])))
    return [(math.ceil(size[0] / (SIDE << n)), math.ceil(size[1] / (SIDE << n))) for n in range(levels)]


def tile(
    blobs: BlobStore, digest: str, size: tuple[int, int], level: int, column: int, row: int
) -> Path | bytes:
    """The first request cuts them all, as any one of them costs a decoding of the whole image."""
    if path := find(blobs, wanted := _key(digest, level, column, row)):
        return path
    with decoding_turn(_turns, size):
        if path := find(blobs, wanted):
            return path
        content, keeping = b"", True
        for key, jpeg in _cut(blobs, digest):
            keeping = keeping and remember(blobs, key, jpeg, durable=True)
            content = jpeg if key == wanted else content
        return content


def _cut(blobs: BlobStore, digest: str) -> Iterator[tuple[str, bytes]]:
    image = decode(original(blobs, digest))
    for level, (columns, rows) in enumerate(grids(image.size)):
        image = image.reduce(2) if level else image
        for column, row in product(range(columns), range(rows)):
            left, top = column * SIDE - MARGIN, row * SIDE - MARGIN
            right, bottom = left + SIDE + 2 * MARGIN, top + SIDE + 2 * MARGIN
            part = image.crop((max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)))
            yield _key(digest, level, column, row), as_jpeg(part, "full")


def _key(digest: str, level: int, column: int, row: int) -> str:
    return f"pictures/tiles/{digest[:2]}/{digest}/{level}-{column}-{row}.jpg"
