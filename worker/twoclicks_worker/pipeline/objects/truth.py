"""An example's separate objects, as people labelled them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from twoclicks_core.examples import Example
from twoclicks_core.formats.conversion import Rest, Unsplit, outlined
from twoclicks_core.formats.index_png import VOID, read_indices
from twoclicks_core.masks import Mask
from twoclicks_worker.vision.objects.records import TrueObject
from twoclicks_worker.vision.objects.wholes import add_unions, link_parts


@dataclass(frozen=True)
class Truth:
    objects: list[TrueObject]
    void: NDArray[np.bool_] | None
    """(height, width): the pixels of no known class, if it has any."""
    complete: frozenset[int]
    """The indices of the classes that have no other objects in the image."""


def read_truth(
    example: Example,
    class_ids: Sequence[int],
    parents: Mapping[int, int],
    *,
    parts: bool = False,
    drawn: Collection[int] = (),
    ignore_difficult: bool = False,
) -> Truth:
    """Boxes come first, in their order.

    With `parts`, objects are made of their parts, unless their class's id is `drawn` somewhere in the truth.
    """
    indices = {class_id: index for index, class_id in enumerate(class_ids, 1)}
    labels, outlines = example.labels, outlined(example, class_ids)
    # A map of classes alone can only part objects that do not touch. Beside objects, it is a surplus.
    surplus = bool(labels.marks_objects or example.instance_map)
    objects = []
    for shape in outlines.shapes:
        if (index := indices.get(shape.class_id)) is None:
            continue
        mask = Mask.from_rle(shape.rle) if shape.rle else None
        if mask and isinstance(shape, Rest | Unsplit):
            crowd = surplus or shape.crowd
            objects += [TrueObject(index, one.box, one, ignored=crowd, crowd=crowd) for one in _pieces(mask)]
        else:
            ignored = shape.crowd or (ignore_difficult and shape.difficult)
            objects.append(TrueObject(index, shape.box, mask, ignored=ignored, crowd=shape.crowd))
    if owners := part_owners(class_ids, parents, parts=parts):
        objects = link_parts(objects, owners)
        objects = add_unions(objects, undrawn(owners, class_ids, drawn)) if parts else objects
        # A crowd of cars is full of wheels.
        objects += [
            replace(one, index=part)
            for one in objects
            if one.crowd
            for part, whole in owners.items()
            if whole == one.index
        ]

    void = None
    if outlines.void and example.mask_map:
        void = read_indices(example.mask_map, example.size, len(class_ids)) == VOID
    promised = class_ids if labels.done_class_ids is None else labels.done_class_ids
    # "Nothing here" is complete in every kind, and so is not open.
    done = (outlines.done or labels.done) and not example.is_open
    return Truth(objects, void, frozenset(indices[key] for key in promised if done and key in indices))


def part_owners(class_ids: Sequence[int], parents: Mapping[int, int], *, parts: bool) -> dict[int, int]:
    """The index of the object's class, by its part's. With `parts` and no parents, it is 0 for all."""
    indices = {class_id: index for index, class_id in enumerate(class_ids, 1)}
    owners = {
        indices[part]: indices[whole] for part, whole in parents.items() if indices.keys() >= {part, whole}
    }
    return dict.fromkeys(indices.values(), 0) if parts and not owners else owners


def undrawn(owners: Mapping[int, int], class_ids: Sequence[int], drawn: Collection[int]) -> dict[int, int]:
    """Those of `part_owners` whose objects are unions, as their classes' ids are not `drawn`."""
    return {part: whole for part, whole in owners.items() if not whole or class_ids[whole - 1] not in drawn}


def _pieces(mask: Mask) -> Iterator[Mask]:
    numbers, _ = ndimage.label(mask.pixels, np.ones((3, 3)))
    for number, (rows, columns) in enumerate(filter(None, ndimage.find_objects(numbers)), 1):
        pixels = numbers[rows, columns] == number
        yield Mask(pixels, mask.left + columns.start, mask.top + rows.start, mask.size)
