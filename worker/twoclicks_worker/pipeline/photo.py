"""An image that is decoded only when its pixels are needed, and only as large as they are needed."""

import math
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from twoclicks_core.blobs import Blob, on_disk
from twoclicks_core.images import decode, is_large, open_image, upright_size
from twoclicks_core.intake import image_digest
from twoclicks_worker.vision.geometry import SAM_SIDE, Size, Window

_ROWS_AT_ONCE = 256
_OVERVIEWS = 16

_large_in_use: WeakValueDictionary[tuple[Path, int], Image.Image] = WeakValueDictionary()
_large_turn = threading.Lock()


class Photo:
    """Keeps its last decoding, so make one for each piece of work rather than holding on to it."""

    def __init__(self, path: Path | Blob, digest: str | None = None, size: Size | None = None) -> None:
        self._path = path
        self._digest = digest
        self._decoded: tuple[int, Image.Image] | None = None
        self.size = size or upright_size(on_disk(path))

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the file."""
        return self._digest or image_digest(on_disk(self._path))

    def undrafted(self, size: Size) -> Photo:
        """The same photo, with `pixels(size)` made from its full decoding, as other programs make them."""
        if not self._halvings(max(size[0] / self.size[0], size[1] / self.size[1])):
            return self
        # Its pixels differ a little, so what is cached of it must stay apart.
        whole = Photo(self._path, f"{self.digest} whole", self.size)
        whole._drafts = False
        return whole

    def pixels(self, size: Size, view: Window | None = None) -> NDArray[np.uint8]:
        """RGB (height, width, 3): the upright image, or `view` of it, stretched to `size`."""
        width, height = size
        if is_large(self.size) and view in (None, (0, 0, *self.size)) and max(size) <= SAM_SIDE:
            return np.array(self._overview(size))
        if not is_large(size):
            return self._stretch(size, view, (0, 0, width, height))
        # All at once, Pillow would make three more copies on the way.
        pixels = np.empty((height, width, 3), np.uint8)
        for top in range(0, height, _ROWS_AT_ONCE):
            bottom = min(top + _ROWS_AT_ONCE, height)
            pixels[top:bottom] = self._stretch(size, view, (0, top, width, bottom))
        return pixels

    def windows(self, size: Size, windows: Sequence[Window]) -> Iterator[NDArray[np.uint8]]:
        """These parts of `pixels(size)`, which is not made whole if it is large."""
        whole = self.pixels(size) if windows and not is_large(size) else None
        for window in windows:
            x0, y0, x1, y1 = window
            yield self._stretch(size, None, window) if whole is None else whole[y0:y1, x0:x1].copy()

    @cached(LRUCache(_OVERVIEWS), key=lambda self, size: (self.digest, size), lock=threading.Lock())
    def _overview(self, size: Size) -> NDArray[np.uint8]:
        """The live model asks for this after every save, and a large image takes seconds to decode."""
        return self._stretch(size, None, (0, 0, *size))

    def _stretch(self, size: Size, view: Window | None, part: Window) -> NDArray[np.uint8]:
        """`part` of what `view` becomes at `size`."""
        x0, y0, x1, y1 = view or (0, 0, *self.size)
        image = self._decode(zoom=max(size[0] / (x1 - x0), size[1] / (y1 - y0)))
        left, top, right, bottom = (
            (start + place * (end - start) / side) * decoded / full
            for place, start, end, side, decoded, full in zip(
                part, (x0, y0) * 2, (x1, y1) * 2, size * 2, image.size * 2, self.size * 2, strict=True
            )
        )
        shape = part[2] - part[0], part[3] - part[1]
        box = left, top, right, bottom
        return np.array(image.resize(shape, Image.Resampling.BICUBIC, box, reducing_gap=2))

    def _decode(self, zoom: float) -> Image.Image:
        long_side = max(self.size) >> self._halvings(zoom)
        if self._decoded is None or self._decoded[0] != long_side:
            self._decoded = None  # Before the next one needs the memory.
            load = _decode_shared if is_large(self.size) else decode
            self._decoded = long_side, load(on_disk(self._path), long_side=long_side)
        return self._decoded[1]

    def _halvings(self, zoom: float) -> int:
        """JPEG decodes at a half, a quarter or an eighth, so nearby sizes share one decoding."""
        return min(3, max(0, math.floor(-math.log2(zoom)))) if self._drafts else 0

    @cached_property
    def _drafts(self) -> bool:
        with open_image(on_disk(self._path)) as image:
            return isinstance(image, JpegImageFile)


def _decode_shared(path: Path, *, long_side: int) -> Image.Image:
    """Threads that work on one large image at the same time hold a single copy of it."""
    with _large_turn:
        image = _large_in_use.get((path, long_side)) or decode(path, long_side=long_side)
        _large_in_use[path, long_side] = image
        return image
