"""The frame around a box in which its mask is made, and what an image shows in it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_worker.vision.geometry import Size
from twoclicks_worker.vision.objects.overlaps import Boxes

MARGIN = 1 / 8
"""How far a frame, and so a mask, reaches beyond each side of its box, as a share of the box."""
SIDE = 32
"""Samples across a frame."""

Frame = NDArray[np.float64]
"""(x0, y0, x1, y1)"""


def widened(boxes: Boxes, margin: float = MARGIN) -> Boxes:
    """(..., 4)"""
    reach = margin * (boxes[..., 2:] - boxes[..., :2])
    return np.asarray(boxes + np.concatenate([-reach, reach], -1))


def within(boxes: Boxes, frames: Boxes, size: Size) -> Boxes:
    """Where boxes (..., 4) lie in pictures of this size that show these frames."""
    origins, extents = np.tile(frames[..., :2], 2), np.tile(frames[..., 2:] - frames[..., :2], 2)
    return np.asarray((boxes - origins) / extents * np.tile(size, 2))


def resample(image: np.ndarray, frame: Frame, size: Size, beyond: float | None = None) -> np.ndarray:
    """A frame of an image, at `size`. Past its edges is the value `beyond`, or else what they show."""
    x0, y0, x1, y1 = frame.tolist()
    across, down = (x1 - x0) / size[0], (y1 - y0) / size[1]
    matrix = np.array([[across, 0, x0 + across / 2 - 0.5], [0, down, y0 + down / 2 - 0.5]])
    border = cv2.BORDER_REPLICATE if beyond is None else cv2.BORDER_CONSTANT
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=border, borderValue=(beyond or 0,) * 4)


class Pyramid:
    """An image and its halves, so that a large frame costs no more than a small one, and does not alias."""

    def __init__(self, image: NDArray[np.uint8], extent: Sequence[float] | None = None) -> None:
        """`extent` is the rectangle that the image covers in the frames' coordinates: by default, its own."""
        self._levels: list[np.ndarray] = [image]
        self._extent = np.array(extent or (0, 0, *image.shape[1::-1]), np.float64)

    def crop(self, frame: Frame, size: Size, beyond: float | None = None) -> NDArray[np.uint8]:
        """As `resample`."""
        x0, y0, x1, y1 = within(frame, self._extent, self._size(0))
        depth = int(math.log2(max(1, (x1 - x0) / size[0] * (y1 - y0) / size[1])) / 2)
        while len(self._levels) <= depth:
            width, height = self._size(-1)
            half = math.ceil(width / 2), math.ceil(height / 2)
            self._levels.append(cv2.resize(self._levels[-1], half, interpolation=cv2.INTER_LINEAR))
        return resample(self._levels[depth], within(frame, self._extent, self._size(depth)), size, beyond)

    def _size(self, depth: int) -> Size:
        return self._levels[depth].shape[1], self._levels[depth].shape[0]
