"""Which object each part belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from twoclicks_core.labels import Rectangle
from twoclicks_worker.vision.objects.overlaps import (
    box_areas,
    box_around,
    box_array,
    linked_groups,
    meeting,
    shared_pixels,
    union_of,
)
from twoclicks_worker.vision.objects.records import TrueObject
from twoclicks_worker.vision.objects.repeats import split_repeats

REACH = 0.5
"""How far a group of parts looks for more, as a share of its longer side."""


def link_parts(objects: Sequence[TrueObject], owners: Mapping[int, int]) -> list[TrueObject]:
    """Gives each part the object that holds most of it, or of several the smallest.

    `owners` has the index of the object's class, by that of the part's. An object's box must hold over half
    of its part's.
    """
    boxes = box_array(one.box for one in objects)
    areas = box_areas(boxes)
    best: dict[int, tuple[float, float, float, int]] = {}
    for place, other, shared in zip(*(side.tolist() for side in meeting(boxes, boxes)), strict=True):
        part, whole = objects[place], objects[other]
        if owners.get(part.index) == whole.index and not whole.crowd and 2 * shared > areas[place]:
            inside = held = shared / areas[place]
            if part.mask and whole.mask:
                held = shared_pixels(part.mask, whole.mask) / np.count_nonzero(part.mask.pixels)
            fit = held, inside, -areas[other], other
            best[place] = max(best.get(place, fit), fit)
    linked = list(objects)
    for place, (*_, other) in best.items():
        linked[place] = replace(
            objects[place], parent=other, ignored=objects[place].ignored or objects[other].ignored
        )
    return linked


def add_unions(objects: Sequence[TrueObject], owners: Mapping[int, int]) -> list[TrueObject]:
    """Where no object of a class is labelled, each group of its parts makes one. Those come last."""
    labelled = {one.index for one in objects}
    orphans = defaultdict(list)
    for place, one in enumerate(objects):
        if one.index in owners and owners[one.index] not in labelled and not one.crowd:
            orphans[owners[one.index]].append(place)
    joined = list(objects)
    for index, places in orphans.items():
        for group in _objects_among([objects[place] for place in places]):
            parts = {places[member]: objects[places[member]] for member in group}
            for place, part in parts.items():
                joined[place] = replace(part, parent=len(joined))
            masks = [part.mask for part in parts.values() if part.mask]
            box = box_around(part.box for part in parts.values())
            mask = union_of(masks) if len(masks) == len(parts) else None
            joined.append(TrueObject(index, box, mask, ignored=all(part.ignored for part in parts.values())))
    return joined


def _objects_among(parts: Sequence[TrueObject]) -> Iterator[list[int]]:
    for near in near_groups([part.box for part in parts]):
        boxes, classes = box_array(parts[place].box for place in near), [parts[place].index for place in near]
        for members in split_repeats(boxes, classes):
            yield [near[member] for member in members]


def near_groups(boxes: Sequence[Rectangle]) -> list[list[int]]:
    """The places of the boxes in each group. Parts need not touch, as they seldom cover all of an object."""
    groups = [[place] for place in range(len(boxes))]
    while True:
        around = box_array(box_around(boxes[place] for place in group) for group in groups)
        reach = REACH * (around[:, 2:] - around[:, :2]).max(1, keepdims=True)
        first, second, _ = meeting(around + reach * [-1, -1, 1, 1], around)
        merged: defaultdict[int, list[int]] = defaultdict(list)
        for number, group in zip(linked_groups(len(groups), first, second).tolist(), groups, strict=True):
            merged[number] += group
        if len(merged) == len(groups):
            return groups
        groups = list(merged.values())
