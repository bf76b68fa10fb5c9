"""An image, or a part of one, as the networks that find and outline objects read it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from twoclicks_worker.vision.geometry import PATCH, Size, Window


@dataclass(frozen=True)
class Sight:
    tokens: NDArray[np.float16]
    """(rows, columns, width)"""
    pixels: NDArray[np.uint8]
    """RGB (rows * PATCH, columns * PATCH, 3)"""

    @classmethod
    def stitch(
        cls, tokens: Iterable[NDArray[np.float16]], windows: Sequence[Window], pixels: NDArray[np.uint8]
    ) -> Self:
        """From (cells, width) of each of the windows that cover `pixels`, which fade into each other."""
        totals = np.zeros((len(pixels) // PATCH, pixels.shape[1] // PATCH, 1), np.float32)
        grid = None
        for tile, window in zip(tokens, windows, strict=True):
            x0, y0, x1, y1 = (side // PATCH for side in window)
            tile = tile.reshape(y1 - y0, x1 - x0, -1)
            if len(windows) == 1:
                return cls(tile, pixels)
            grid = np.zeros((*totals.shape[:2], tile.shape[2]), np.float16) if grid is None else grid
            down, across = (np.arange(1, length + 1, dtype=np.float32) for length in tile.shape[:2])
            weights = np.outer(np.minimum(down, down[::-1]), np.minimum(across, across[::-1]))[..., None]
            totals[y0:y1, x0:x1] += weights
            share = weights / totals[y0:y1, x0:x1]
            grid[y0:y1, x0:x1] = (1 - share) * grid[y0:y1, x0:x1] + share * tile
        assert grid is not None
        return cls(grid, pixels)

    @property
    def size(self) -> Size:
        """In pixels."""
        return self.pixels.shape[1], self.pixels.shape[0]
