"""Tells apart objects that stand close together, when only their parts are known."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from twoclicks_worker.vision.objects.overlaps import Boxes

REPEATED = 3
"""Two sets of parts that have this many classes in common are two objects. One may well have two wheels."""
NEIGHBOURS = 12


def split_repeats(boxes: Boxes, classes: Sequence[int]) -> list[list[int]]:
    """The places of the parts of each object, among parts that lie near enough to be of one."""
    if len(boxes) - len(set(classes)) < REPEATED:
        return [list(range(len(boxes)))]
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    distances, nearest = KDTree(centres).query(centres, min(NEIGHBOURS, len(boxes)))
    gaps = np.maximum(boxes[:, None, :2] - boxes[nearest, 2:], boxes[nearest, :2] - boxes[:, None, 2:])
    # Boxes that overlap have a negative gap.
    first, rank = np.divmod((gaps.max(2) + distances / 4).argsort(None), nearest.shape[1])
    pairs = list(zip(first.tolist(), nearest[first, rank].tolist(), strict=True))
    objects, held = DisjointSet(range(len(boxes))), [{index} for index in classes]
    # Parts that complete each other join first, or two bumpers that touch would tie their cars together.
    for allowed in 0, REPEATED - 1:
        for one, other in pairs:
            ours, theirs = held[objects[one]], held[objects[other]]
            if len(ours & theirs) <= allowed and objects.merge(one, other):
                held[objects[one]] = ours | theirs
    return [sorted(members) for members in objects.subsets()]
