"""AP^r_part's overlap, in which a pixel earns credit only if it is given to the right part."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.masks import Mask, stacking_order
from twoclicks_worker.vision.objects.overlaps import common_windows, union_of
from twoclicks_worker.vision.objects.records import Found, TrueObject
from twoclicks_worker.vision.objects.scoring import Comparison, compare_masks

_NO_PART = -1


def compare_parts(
    found: Sequence[Found], truth: Sequence[TrueObject], wholes: Set[int], threshold: float
) -> Comparison:
    """The objects of the classes `wholes`. Only found parts that reach the `threshold` count."""
    sure = [one if one.score >= threshold else replace(one, parent=None) for one in found]
    (objects, paintings), (true_objects, true_paintings) = _painted(sure, wholes), _painted(truth, wholes)

    def right(row: int, column: int) -> int:
        mask, true_mask = objects[row].mask, true_objects[column].mask
        assert mask
        assert true_mask
        here, there = common_windows(mask, true_mask)
        return int(
            np.count_nonzero(mask.pixels[here] & (paintings[row][here] == true_paintings[column][there]))
        )

    return compare_masks(objects, true_objects, right)


def _painted[Item: (Found, TrueObject)](
    everything: Sequence[Item], wholes: Set[int]
) -> tuple[list[Item], list[NDArray[np.int16]]]:
    """The objects, grown to hold their parts, and over each one's mask the class of the part on top."""
    parts: defaultdict[int | None, list[tuple[int, Mask]]] = defaultdict(list)
    for one in everything:
        if one.mask:
            parts[one.parent].append((one.index, one.mask))
    objects, paintings = [], []
    for place, one in enumerate(everything):
        if one.index in wholes and one.mask:
            masks: list[Mask] = [mask for _, mask in parts[place]]
            whole = union_of([one.mask, *masks])
            painting = whole.pixels * np.int16(_NO_PART)
            for number in stacking_order(masks):
                index, mask = parts[place][number]
                painting[common_windows(whole, mask)[0]][mask.pixels] = index
            objects.append(replace(one, mask=whole))
            paintings.append(painting)
    return objects, paintings
