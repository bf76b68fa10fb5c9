"""From a frame's logits to a mask at the image's own size."""

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_core.masks import Mask
from twoclicks_worker.vision.geometry import Size, filled_box
from twoclicks_worker.vision.objects.frames import SIDE, Frame, Pyramid, resample, within

FINEST = 384
"""The most samples across a frame at which an outline follows colours."""
PULL = 2.0
"""How much a colour can add to a logit, or take from it."""
NEARBY = 5, 5
"""The samples from which the colours of figure and ground are taken."""
NOISE = 12.0
"""Colours that differ by less than this say little."""
LEAST_PIECE = 0.1
"""As a share of a mask's largest piece. A smaller one is mostly the tip of a neighbour."""
STEPS = 16
"""Of a byte, in one unit of a logit. Bytes take a quarter of the memory of floats."""


def draw_mask(logits: NDArray[np.float32], frame: Frame, size: Size, guide: Pyramid | None) -> Mask:
    """`frame` is in pixels of an image of `size`. With `guide`, that image, the outline follows colours."""
    if guide and (extent := frame[2:] - frame[:2]).max() > SIDE:
        width, height = extent.clip(SIDE, FINEST).astype(int).tolist()
        logits = _follow_colours(logits, guide.crop(frame, (SIDE, SIDE)), guide.crop(frame, (width, height)))
    x0, y0, x1, y1 = frame.clip(0, size * 2).tolist()
    window = filled_box((x0, y0, x1, y1), size)
    logits = without_specks(logits)
    shown = within(np.array(window.box, np.float64), frame, (logits.shape[1], logits.shape[0]))
    levels = (STEPS * logits + 128).clip(0, 255).astype(np.uint8)
    pixels = resample(levels, shown, (window.pixels.shape[1], window.pixels.shape[0])) >= 128
    return Mask(pixels, window.left, window.top, size).cropped()


def without_specks(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    count, pieces = cv2.connectedComponents((logits > 0).view(np.uint8))
    if count <= 2:
        return logits
    areas = np.bincount(np.asarray(pieces, np.int32).ravel())[1:]
    return np.where(np.r_[False, areas < LEAST_PIECE * areas.max()][pieces], -1 - logits, logits)


def _follow_colours(
    logits: NDArray[np.float32], coarse: NDArray[np.uint8], fine: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """At the size of `fine`. Each place gets a linear classifier of the figure's and the ground's colours."""
    figure = 1 / (1 + np.exp(-logits.clip(-8, 8)[..., None]))
    near, far = (
        cv2.blur(weights * coarse, NEARBY) / cv2.blur(weights, NEARBY)[..., None]
        for weights in (figure**2, (1 - figure) ** 2)
    )
    slope = 2 * (near - far) / (np.square(near - far).sum(2, keepdims=True) + 3 * NOISE**2)
    offset = -(slope * (near + far) / 2).sum(2)
    slope, offset, smooth = (cv2.resize(grid, fine.shape[1::-1]) for grid in (slope, offset, logits))
    votes = cv2.transform(slope * fine, np.ones((1, 3))) + offset
    return np.asarray(smooth + PULL * cv2.blur(votes.clip(-1, 1), (3, 3)), np.float32)
