"""How boxes and masks overlap. Only neighbours are compared, so thousands of objects take linear time."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from twoclicks_core.labels import Rectangle
from twoclicks_core.masks import Mask

Boxes = NDArray[np.float64]
"""(n, 4) of (x0, y0, x1, y1)"""
Places = NDArray[np.int64]
"""(n,) of positions in a list."""


def box_array(boxes: Iterable[Rectangle]) -> Boxes:
    return np.array(list(boxes), np.float64).reshape(-1, 4)


def box_areas(boxes: Boxes) -> NDArray[np.float64]:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).clip(0).prod(1))


def meeting(first: Boxes, second: Boxes) -> tuple[Places, Places, NDArray[np.float64]]:
    """Every pair that overlaps: its place in `first`, its place in `second`, and the area that they share."""
    (rows, columns), (later_columns, later_rows) = _within_reach(first, second), _within_reach(second, first)
    pairs = np.union1d(rows * len(second) + columns, later_rows * len(second) + later_columns)
    rows, columns = np.divmod(pairs, max(len(second), 1))
    starts = np.maximum(first[rows, :2], second[columns, :2])
    shared = box_areas(np.hstack([starts, np.minimum(first[rows, 2:], second[columns, 2:])]))
    return rows[shared > 0], columns[shared > 0], shared[shared > 0]


def _within_reach(boxes: Boxes, others: Boxes) -> tuple[Places, Places]:
    """The centres of two boxes that overlap are nearer than the longest side of the larger."""
    centres, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).max(1)
    near = KDTree((others[:, :2] + others[:, 2:]) / 2).query_ball_point(centres, reach, p=np.inf)
    counts = np.array([len(places) for places in near], np.int64)
    return np.repeat(np.arange(len(boxes)), counts), np.fromiter(chain.from_iterable(near), np.int64)


def linked_groups(count: int, first: Places, second: Places) -> Places:
    """For each of `count` things, the number of its group, where `first[k]` is linked to `second[k]`."""
    links = coo_array((np.ones(len(first)), (first, second)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def common_windows(first: Mask, second: Mask) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """Indexes, in the `pixels` of each, the rectangle that both cover."""
    (a0, b0, a1, b1), (x0, y0, x1, y1) = first.box, second.box
    left, top = max(a0, x0), max(b0, y0)
    right, bottom = max(left, min(a1, x1)), max(top, min(b1, y1))
    return (
        (slice(top - b0, bottom - b0), slice(left - a0, right - a0)),
        (slice(top - y0, bottom - y0), slice(left - x0, right - x0)),
    )


def shared_pixels(first: Mask, second: Mask) -> int:
    here, there = common_windows(first, second)
    return int(np.count_nonzero(first.pixels[here] & second.pixels[there]))


def box_around(boxes: Iterable[Rectangle]) -> Rectangle:
    """Of one or more."""
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def union_of(masks: Sequence[Mask]) -> Mask:
    """Of one or more."""
    masks = [mask for mask in masks if mask.pixels.size] or masks[:1]
    x0, y0, x1, y1 = map(int, box_around(mask.box for mask in masks))
    union = Mask(np.zeros((y1 - y0, x1 - x0), bool), x0, y0, masks[0].size)
    for mask in masks:
        union.pixels[common_windows(union, mask)[0]] |= mask.pixels
    return union
