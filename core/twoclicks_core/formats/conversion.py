"""An example's objects and labels in one form, whether they came as boxes, masks or index files."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.formats.index_png import VOID, read_indices
from twoclicks_core.formats.polygons import bounds
from twoclicks_core.formats.sheets import MAX_MASKS
from twoclicks_core.formats.strokes import painting_to_strokes
from twoclicks_core.labels import Box, Labels, Rectangle, TrueMask, flags_of
from twoclicks_core.masks import Mask, Rle

MOST_VOID = 1 / 3
"""A map with more void than this share has not been finished."""
SAME_OBJECT = 0.9
"""A box and a mask of one class are one object if their boxes have this IoU."""
_HIGHEST = np.iinfo(np.int16).max


class Shape(NamedTuple):
    """One object."""

    class_id: int
    box: Rectangle
    rle: Rle | None = None
    crowd: bool = False
    difficult: bool = False


class Rest(Shape):
    """The pixels of a class that belong to no object. They may be many objects, or none, as a road is."""


class Unsplit(Shape):
    """A `Rest` that has become a mask. It is written as any other mask is."""


class Outlined(NamedTuple):
    shapes: list[Shape]
    done: bool
    void: bool = False
    """Whether its map has pixels of no known class."""


def outlined(example: Example, class_ids: Sequence[int]) -> Outlined:
    """Its objects, each once: boxes first, in their order. Index k of its maps is `class_ids[k - 1]`."""
    labels = example.labels
    shapes = [Shape(box.class_id, box.box, None, box.crowd, box.difficult) for box in labels.boxes]
    if example.mask_map:
        classes = read_indices(example.mask_map, example.size, len(class_ids))
        instances = (
            read_indices(example.instance_map, example.size, _HIGHEST) if example.instance_map else None
        )
        unknown = classes == VOID
        shapes = split_maps(classes, instances, shapes, class_ids)
        void = bool(unknown.any())
        for shape in shapes:
            unknown[window_of(shape.box)] = False
        return Outlined(shapes, bool(unknown.mean() <= MOST_VOID), void)
    twins = _twins(labels)
    for index, mask in enumerate(labels.masks):
        if index in twins:
            twin = shapes[twins[index]]
            shapes[twins[index]] = twin._replace(rle=mask.rle, **flags_of(twin, mask))
        elif (box := example.mask_boxes.get(index) or bounds(mask.rle))[2]:
            kind = Unsplit if mask.unsplit else Shape
            shapes.append(kind(mask.class_id, box, mask.rle, **flags_of(mask)))
    return Outlined(shapes, labels.done)


def as_labels(
    example: Example, class_ids: Sequence[int], on_void: Callable[[], object] | None = None
) -> Labels:
    """With its index files taken in, as masks and strokes. Index k of those is `class_ids[k - 1]`.

    A box gives way to its object's mask. Labels cannot hold void pixels, so `on_void` is called for a map
    with any. Raises InputError for a file that is wrong.
    """
    labels, void = example.labels.model_copy(), example.lost_void
    if example.mask_map:
        shapes, labels.done, void = outlined(example, class_ids)
        labels.boxes = [
            Box(class_id=one.class_id, box=one.box, **flags_of(one)) for one in shapes if not one.rle
        ]
        labels.masks = [
            TrueMask(class_id=one.class_id, rle=one.rle, unsplit=isinstance(one, Rest), **flags_of(one))
            for one in shapes
            if one.rle
        ]
        if len(labels.masks) > MAX_MASKS:
            raise InputError(f"The image has over {MAX_MASKS:,} masks. Cut it into tiles.")
    elif twins := _twins(labels):
        labels.masks, masked = [*labels.masks], set(twins.values())
        for index, twin in twins.items():
            mask = labels.masks[index]
            labels.masks[index] = mask.model_copy(
                update={**flags_of(mask, labels.boxes[twin]), "unsplit": False}
            )
        labels.boxes = [box for index, box in enumerate(labels.boxes) if index not in masked]
    if void and on_void:
        on_void()
    if example.scribble_map:
        painting = read_indices(example.scribble_map, example.size, len(class_ids))
        labels.scribbles = labels.scribbles + painting_to_strokes(painting, class_ids)
        # Done on strokes alone would no longer say "nothing here".
        labels.done &= labels.kinds != ("scribbles",)
    return labels


def overlaps(boxes: NDArray[np.float64], box: Rectangle) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each of `boxes` (n, 4): its IoU with `box`, and the share of the smaller that lies in the other."""
    sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
    shared, areas = sides.clip(0).prod(1), (boxes[:, 2:] - boxes[:, :2]).prod(1)
    union, smaller = areas + _area(box) - shared, np.minimum(areas, _area(box))
    return shared / union.clip(1e-9), shared / smaller.clip(1e-9)


def _twins(labels: Labels) -> dict[int, int]:
    """For each mask whose object has a box too, the index of that box, by the mask's."""
    if not (labels.boxes and labels.masks):
        return {}
    boxes = np.array([box.box for box in labels.boxes], np.float64)
    classes, free = np.array([box.class_id for box in labels.boxes]), np.ones(len(boxes), bool)
    twins = {}
    for index, mask in enumerate(labels.masks):
        fits = overlaps(boxes, bounds(mask.rle))[0] * (free & (classes == mask.class_id))
        if fits[best := int(fits.argmax())] >= SAME_OBJECT:
            twins[index], free[best] = best, False
    return twins


def split_maps(
    classes: NDArray[np.int16],
    instances: NDArray[np.int16] | None,
    boxes: Sequence[Shape],
    class_ids: Sequence[int],
) -> list[Shape]:
    """The objects in two maps (h, w): the `boxes`, each with its mask if it has one, and then the others.

    Without `instances`, a pixel goes to the smallest box of its class. What is left of a class is one object.
    """
    indices = {class_id: index for index, class_id in enumerate(class_ids, 1)}
    if instances is None:
        instances = np.zeros(classes.shape, np.int16)
        for number in sorted(range(len(boxes)), key=lambda number: -_area(boxes[number].box)):
            window = window_of(boxes[number].box, slack=1)
            instances[window][classes[window] == indices.get(boxes[number].class_id)] = number + 1
    shapes = list(boxes)
    for (number, index), mask in _regions(classes, instances):
        shape = Shape(class_ids[index - 1], mask.box, mask.to_rle())
        if not number:
            shapes.append(Rest(*shape))
            continue
        # The k-th object is the k-th box, as VOC has it, but tools that count otherwise are common.
        places = (
            [number - 1]
            if number <= len(boxes) and _fit(shapes[number - 1], shape) > 0
            else range(len(boxes))
        )
        place = max(places, key=lambda place: _fit(shapes[place], shape), default=None)
        if place is not None and _fit(shapes[place], shape) > 0:
            shapes[place] = shapes[place]._replace(rle=shape.rle)
        else:
            shapes.append(shape)
    return shapes


def _regions(classes: NDArray[np.int16], instances: NDArray[np.int16]) -> list[tuple[tuple[int, int], Mask]]:
    """The pixels of each pair of an object's number and a class index. Number 0 comes last."""
    # Imported here, as it takes a fifth of a second and boxes do not need it.
    from scipy.ndimage import find_objects

    size, regions = (classes.shape[1], classes.shape[0]), []
    for index, outer in enumerate(find_objects(classes.clip(0)), 1):
        if outer:
            numbers = np.where(classes[outer] == index, instances[outer].clip(0).astype(np.int32) + 1, 0)
            for number, inner in enumerate(find_objects(numbers)):
                if inner:
                    left, top = outer[1].start + inner[1].start, outer[0].start + inner[0].start
                    regions.append(((number, index), Mask(numbers[inner] == number + 1, left, top, size)))
    return sorted(regions, key=lambda region: (not region[0][0], region[0]))


def _fit(box: Shape, mask: Shape) -> float:
    """The IoU of their boxes, if the box is free, of the mask's class, and holds most of it. Else 0."""
    if box.rle or box.class_id != mask.class_id:
        return 0
    (a0, b0, a1, b1), (x0, y0, x1, y1) = box.box, mask.box
    shared = max(0, min(a1 + 1, x1) - max(a0 - 1, x0)) * max(0, min(b1 + 1, y1) - max(b0 - 1, y0))
    holds = 2 * shared >= min(_area(mask.box), _area(box.box))
    return shared / max(_area(box.box) + _area(mask.box) - shared, 1) if holds else 0


def _area(box: Rectangle) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def make_void(classes: NDArray[np.int16], boxes: Iterable[Rectangle]) -> None:
    """In place: what is background in these boxes, whose objects have no mask. `classes` is (h, w)."""
    for window in map(window_of, boxes):
        classes[window][classes[window] == 0] = VOID


def window_of(box: Rectangle, slack: int = 0) -> tuple[slice, slice]:
    x0, y0, x1, y1 = map(round, box)
    return slice(max(y0 - slack, 0), y1 + slack), slice(max(x0 - slack, 0), x1 + slack)
