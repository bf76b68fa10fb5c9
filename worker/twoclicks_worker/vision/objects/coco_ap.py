"""COCO's AP, from pycocotools, over every detection and not only the best 100 of a class in an image."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from twoclicks_worker.vision.objects.overlaps import linked_groups
from twoclicks_worker.vision.objects.records import Found, TrueObject
from twoclicks_worker.vision.objects.scoring import Comparison

Json = dict[str, Any]
BATCH = 48
"""About how many objects pycocotools gets as one image."""
_RIVAL_IOU = 0.49
"""Just short of the least IoU at which COCO matches."""


class CocoAp:
    """pycocotools compares all objects of an image with each other, which takes minutes for thousands.

    So an image goes to it in batches. Objects that could match share one, which keeps the result the same.
    """

    def __init__(self, *, masks: bool) -> None:
        self._masks = masks
        self._batches: defaultdict[int, list[tuple[list[Json], list[Json]]]] = defaultdict(list)
        """The found and the true annotations of each, by the class's index."""

    def add(self, found: Sequence[Found], truth: Sequence[TrueObject], comparison: Comparison) -> None:
        everything: list[Found | TrueObject] = [*found, *truth]
        for places in _batches(comparison):
            self._batches[everything[places[0]].index].append(
                (
                    [self._annotation(everything[place]) for place in places if place < len(found)],
                    [self._annotation(everything[place]) for place in places if place >= len(found)],
                )
            )

    def _annotation(self, one: Found | TrueObject) -> Json:
        x0, y0, x1, y1 = one.box
        annotation: Json = {"bbox": [x0, y0, x1 - x0, y1 - y0], "category_id": 1, "area": 1}
        if self._masks and one.mask:
            annotation["segmentation"] = one.mask.to_rle().model_dump(mode="json")
        if isinstance(one, Found):
            return annotation | {"score": one.score}
        # Short of a crowd, pycocotools ignores only an object whose area is out of range.
        return annotation | {"iscrowd": int(one.crowd), "area": -1 if one.ignored else 1}

    def of_class(self, index: int) -> float:
        """The mean over IoUs from 0.5 to 0.95, for a class that has true objects."""
        found, truth = zip(*self._batches[index], strict=True)
        # It has no switch for its chatter.
        with redirect_stdout(StringIO()):
            evaluation = COCOeval(_data_set(truth), _data_set(found), "segm" if self._masks else "bbox")
            options = evaluation.params
            options.maxDets, options.areaRng, options.areaRngLbl = [sys.maxsize], [[0, 2]], ["all"]
            evaluation.evaluate()
            evaluation.accumulate()
        return float(evaluation.eval["precision"].mean())


def _batches(image: Comparison) -> Iterator[list[int]]:
    """Places among the found objects and then the true ones. Each batch is of one class, and in order."""
    count, indices = len(image.indices), np.concatenate([image.indices, image.true_indices]).tolist()
    rivals = image.same_class & (image.ious > _RIVAL_IOU)
    numbers = linked_groups(len(indices), image.rows[rivals], image.columns[rivals] + count)
    groups = defaultdict(list)
    for place, number in enumerate(numbers.tolist()):
        groups[number].append(place)
    filling: defaultdict[int, list[int]] = defaultdict(list)
    for places in groups.values():
        index = indices[places[0]]
        filling[index] += places
        if len(filling[index]) >= BATCH:
            yield sorted(filling.pop(index))
    yield from map(sorted, filling.values())


def _data_set(batches: Sequence[list[Json]]) -> COCO:
    annotations = [one | {"image_id": number} for number, batch in enumerate(batches) for one in batch]
    coco = COCO()
    coco.dataset = {
        # The size is that of polygons, and there are none.
        "images": [{"id": number, "width": 0, "height": 0} for number in range(len(batches))],
        "categories": [{"id": 1}],
        "annotations": [one | {"id": number} for number, one in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco
