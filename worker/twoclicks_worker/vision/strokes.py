"""Spreads strokes over their objects: along a ridge where the object is thin, and by SAM where it is not."""

from collections.abc import Callable, Iterator
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_worker.vision.evidence import UNPAINTED
from twoclicks_worker.vision.geometry import SAM_SIDE

Propose = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
"""From points (n, 2), as x, y in SAM's input, and their roles to what SAM's decoder gives."""
Found = tuple[NDArray[np.bool_], NDArray[np.bool_]]
"""An object's pixels (h, w), and those around it that are likely something else."""

MAX_PROMPTS = 24
"""For each image. A classifier that has learnt from these spreads the other strokes."""
POINTS_ON, POINTS_OFF = 5, 3
MIN_QUALITY, QUALITY_MARGIN = 0.25, 0.1
"""Quality is the IoU that SAM expects, times how little the mask moves with its threshold."""
RIDGE_REACH = 8
"""Pixels from a stroke at which a thin object's surroundings are measured."""
RIDGE_WIDTH = 3
RIDGE_EDGE = 0.5
"""A thin object ends where this share of its contrast is left."""
RIDGE_CONTRAST = 1.3
"""In standard deviations of the surroundings."""


def spread_strokes(
    pixels: NDArray[np.uint8], strokes: NDArray[np.int16], propose: Propose
) -> NDArray[np.int16]:
    """Class indices on the objects under `strokes`, 0 on a rim around them, and UNPAINTED elsewhere.

    `pixels` is RGB (h, w, 3) and `strokes` (h, w), in the same form as the result.
    """
    objects = np.full_like(strokes, UNPAINTED)
    claimed = np.full(strokes.shape, np.inf, np.float32)
    rims = np.zeros(strokes.shape, bool)

    def add(index: int, inside: NDArray[np.bool_], rim: NDArray[np.bool_]) -> None:
        # A smaller object lies on top of a larger one.
        won = inside & (claimed > inside.sum())
        claimed[won], objects[won], rims[rim] = inside.sum(), index, True

    detail = pixels - cv2.medianBlur(pixels, 2 * RIDGE_REACH + 1).astype(np.float32)
    for index in np.unique(strokes[strokes > 0]).tolist():
        if ridge := _follow_ridge(detail, strokes == index):
            add(index, *ridge)
    marked = np.argwhere(strokes != UNPAINTED)
    owners = strokes[*marked.T]
    open_pieces = (piece for piece in _pieces(strokes) if (objects[*piece[1].T] == piece[0]).mean() < 0.9)
    for index, points in islice(open_pieces, MAX_PROMPTS):
        if found := _ask_sam(propose, strokes.shape, points, marked[owners != index]):
            add(index, *found)
    objects[rims & (objects == UNPAINTED)] = 0
    return np.where(strokes == UNPAINTED, objects, strokes)


def _pieces(strokes: NDArray[np.int16]) -> Iterator[tuple[int, np.ndarray]]:
    """The class and (n, 2) y, x pixels of each connected stroke. Classes take turns, longest stroke first."""
    pieces = []
    for index in np.unique(strokes[strokes > 0]).tolist():
        numbers = cv2.connectedComponents((strokes == index).view(np.uint8))[1]
        points = np.argwhere(numbers)
        owners = numbers[tuple(points.T)]
        groups = np.split(points[owners.argsort(kind="stable")], np.bincount(owners)[1:-1].cumsum())
        pieces += [(turn, index, group) for turn, group in enumerate(sorted(groups, key=len, reverse=True))]
    for _, index, group in sorted(pieces, key=lambda piece: piece[:2]):
        yield index, group


def _follow_ridge(detail: np.ndarray, stroke: NDArray[np.bool_]) -> Found | None:
    """None unless the colour under a class's strokes gives way to the ground's within a few pixels.

    `detail` is float (h, w, 3): each pixel's colour less the usual one around it.
    """
    distances = cv2.distanceTransform((~stroke).view(np.uint8), cv2.DIST_L2, 3).round()
    contrast = detail[stroke].mean(0)
    likeness = detail @ contrast / (contrast @ contrast + 1)
    near = distances <= RIDGE_REACH
    rings = distances[near].astype(int)
    profile = np.bincount(rings, likeness[near], RIDGE_REACH) / np.bincount(rings, None, RIDGE_REACH).clip(1)
    around = likeness[near & (distances > RIDGE_WIDTH)]
    if not len(around) or profile[0] < max(RIDGE_CONTRAST * around.std(), 0.9) or profile[RIDGE_WIDTH] > 0.25:
        return None
    inside = distances < max(1, int(np.argmax(profile < RIDGE_EDGE)))
    # A line goes on past the ends of its stroke, so what looks like it is left open.
    alike = cv2.dilate((cv2.blur(likeness, (3, 3)) > 0.5).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return inside, near & ~alike


def _ask_sam(
    propose: Propose, shape: tuple[int, ...], points: np.ndarray, others: np.ndarray
) -> Found | None:
    """The largest of SAM's good masks that covers the stroke and keeps off the `others`, if there is one."""
    on = _far_apart(points, POINTS_ON)
    sparse = others[:: 1 + len(others) // 500]
    nearest = np.linalg.norm(sparse[:, None] - on, axis=2).min(1).argsort()[: len(sparse) // 2 + 1]
    off = _far_apart(sparse[nearest], POINTS_OFF) if len(sparse) else sparse
    prompt = (np.vstack([on, off]) + 0.5) * SAM_SIDE / np.array(shape) - 0.5
    logits, scores = propose(prompt[:, ::-1].astype(np.float32), np.repeat([1, 0], [len(on), len(off)]))

    quality = scores * (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clip(1)
    # Where SAM hesitates its logits form a chequerboard.
    masks = np.stack([cv2.resize(cv2.GaussianBlur(one, (3, 3), 0), shape[::-1]) > 0 for one in logits])
    covered, trespass = (masks[:, *group.T].sum(1) / len(points) for group in (points, others))
    fitting = (covered > 0.7) & (trespass < 0.1) & (quality > MIN_QUALITY)
    if not fitting.any():
        return None
    good = fitting & (quality > quality[fitting].max() - QUALITY_MARGIN)
    inside = masks[(masks.sum((1, 2)) * good).argmax()]
    reach = round(float(np.clip(inside.sum() ** 0.5 / 3, 5, max(5, max(shape) / 64))))
    rim = cv2.dilate(inside.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)) > 0
    return inside, rim


def _far_apart(points: np.ndarray, most: int) -> np.ndarray:
    """The middle one of the (n, 2) points, then each time the farthest from those chosen."""
    chosen = [points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]]
    distances = np.linalg.norm(points - chosen[0], axis=1)
    while len(chosen) < most and distances.max() > 3:
        chosen.append(points[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(points - chosen[-1], axis=1))
    return np.array(chosen)
