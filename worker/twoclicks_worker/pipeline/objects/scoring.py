"""Scores of separate objects, each against what people drew and never against pseudo-masks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.examples import Example
from twoclicks_core.masks import Mask
from twoclicks_worker.pipeline.objects.truth import part_owners, read_truth
from twoclicks_worker.vision.geometry import filled_box
from twoclicks_worker.vision.objects.coco_ap import CocoAp
from twoclicks_worker.vision.objects.errors import Error, break_down, kinship_of
from twoclicks_worker.vision.objects.part_scoring import compare_parts
from twoclicks_worker.vision.objects.records import Found, TrueObject
from twoclicks_worker.vision.objects.scoring import (
    BOX_IOU,
    Comparison,
    Ranking,
    compare_boxes,
    compare_masks,
    corloc,
)

MASK_IOU = 0.5


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str
    by_index: dict[int, float]
    """For the classes that have true objects."""


@dataclass(frozen=True)
class Scores:
    """Against one kind of truth."""

    columns: list[Column]
    """The first is the AP at `iou`."""
    iou: float
    images: Mapping[int, Comparison]
    errors: list[Error] = field(default_factory=list)


class ObjectScoreboard:
    """Adds up every score that the task and the examples' labels allow. It keeps no pixels."""

    def __init__(
        self,
        task: str,
        classes: Mapping[int, str],
        parents: Mapping[int, int],
        threshold: float,
        *,
        drawn: Collection[int] = (),
        ignore_difficult: bool = False,
    ) -> None:
        """`drawn` has the ids of the classes that have objects of their own, and so are never unions."""
        self.task, self.class_ids, self.threshold = task, list(classes), threshold
        self.owners = part_owners(self.class_ids, parents, parts=task == "parts")
        self.kinship = kinship_of(list(classes.values()), self.owners)
        self._parents, self._drawn, self._ignore_difficult = parents, drawn, ignore_difficult
        self.accepted_masks = 0
        """How many of the true masks a model made, and a person accepted."""
        self.masked_images = self.boxed_images = 0
        """Of the images with objects, how many have true masks, and how many only boxes."""
        self._boxes: dict[int, Comparison] = {}
        self._masks: dict[int, Comparison] = {}
        self._parts: dict[int, Comparison] = {}
        self._coco_boxes, self._coco_masks = CocoAp(masks=False), CocoAp(masks=True)

    def add(self, image_id: int, example: Example, found: Sequence[Found]) -> bool:
        """Whether it could be scored: an image that is not done may hold objects that nobody drew."""
        parts = self.task == "parts"
        truth = read_truth(
            example,
            self.class_ids,
            self._parents,
            parts=parts,
            drawn=self._drawn,
            ignore_difficult=self._ignore_difficult,
        )
        if not truth.complete:
            return False
        objects = truth.objects
        boxed = _of(truth.complete, found), _of(truth.complete, objects)
        self._boxes[image_id] = compare_boxes(*boxed)
        self._coco_boxes.add(*boxed, self._boxes[image_id])

        only_boxes = bool(objects) and not any(one.mask for one in objects)
        self.boxed_images += only_boxes
        if self.task == "detect" or only_boxes:
            return True
        self.masked_images += bool(objects)
        self.accepted_masks += sum(mask.origin != "person" for mask in example.labels.masks)
        found = [_outside(truth.void, one, example.size) for one in found]
        objects = [one if one.mask else _unknown_outline(one, example.size) for one in objects]
        masked = _of(truth.complete, [one for one in found if one.mask]), _of(truth.complete, objects)
        self._masks[image_id] = compare_masks(*masked)
        self._coco_masks.add(*masked, self._masks[image_id])
        if parts:
            unsure = {whole for part, whole in self.owners.items() if part not in truth.complete}
            wholes = (truth.complete | {0}) & set(self.owners.values()) - unsure
            self._parts[image_id] = compare_parts(found, objects, wholes, self.threshold)
        return True

    @property
    def mask_coverage(self) -> str:
        """A sentence, if the scores of masks leave out images for having only boxes."""
        if not self.boxed_images:
            return ""
        total = self.masked_images + self.boxed_images
        return f"Images with objects that have true masks: {self.masked_images:,} of {total:,}."

    def box_scores(self) -> Scores | None:
        """None if no image has a true object, and so for the others."""
        images = list(self._boxes.values())
        if not (aps := _aps(images, BOX_IOU)):
            return None
        columns = [
            Column("AP50", "Average precision of boxes with an IoU of 0.5 or more", aps),
            _coco_column(self._coco_boxes, aps),
            Column(
                "CorLoc",
                "How often a class's best box in an image lies on one of its objects",
                corloc(images),
            ),
        ]
        return Scores(
            columns, BOX_IOU, self._boxes, break_down(images, BOX_IOU, self.threshold, self.kinship)
        )

    def mask_scores(self) -> Scores | None:
        images = list(self._masks.values())
        if not (aps := _aps(images, MASK_IOU)):
            return None
        by_tenth = {tenth: _aps(images, tenth / 10) for tenth in range(1, 10)}
        volume = {index: fmean(scores[index] for scores in by_tenth.values()) for index in aps}
        columns = [
            Column("AP^r 0.5", "Average precision of masks with an IoU over 0.5", aps),
            Column("AP^r 0.7", "Average precision of masks with an IoU over 0.7", by_tenth[7]),
            Column("AP^r_vol", "The mean of AP^r at IoUs from 0.1 to 0.9", volume),
            _coco_column(self._coco_masks, aps),
        ]
        return Scores(
            columns, MASK_IOU, self._masks, break_down(images, MASK_IOU, self.threshold, self.kinship)
        )

    def part_scores(self) -> Scores | None:
        """By the objects' classes, where 0 is the union of parts."""
        if not (aps := _aps(list(self._parts.values()), MASK_IOU)):
            return None
        meaning = "AP^r at 0.5 of whole objects, where a pixel counts only if its part is right"
        return Scores([Column("AP^r_part", meaning, aps)], MASK_IOU, self._parts)

    def mean_of_parts(self, column: Column) -> float | None:
        """None unless the task is parts, and one of them has true objects."""
        scores = [score for index, score in column.by_index.items() if index in self.owners]
        return fmean(scores) if scores and self.task == "parts" else None


def _of[Item: (Found, TrueObject)](indices: frozenset[int], objects: Sequence[Item]) -> list[Item]:
    return [one for one in objects if one.index in indices]


def _outside(void: NDArray[np.bool_] | None, found: Found, size: tuple[int, int]) -> Found:
    """Without its void pixels. If it has no others it has no mask, as there is nothing to judge."""
    if found.mask is None:
        return replace(found, mask=Mask(np.zeros((0, 0), bool), 0, 0, size))
    if void is None:
        return found
    pixels = found.mask.pixels & ~void[found.mask.window]
    judged = pixels.any() or not found.mask.pixels.any()
    return replace(found, mask=replace(found.mask, pixels=pixels) if judged else None)


def _unknown_outline(true: TrueObject, size: tuple[int, int]) -> TrueObject:
    """An object with only a box, among others with masks: any mask in the box could be right."""
    return replace(true, mask=filled_box(true.box, size), parent=None, ignored=True, crowd=True)


def _aps(images: Sequence[Comparison], iou: float) -> dict[int, float]:
    return Ranking.at(images, iou).average_precisions() if images else {}


def _coco_column(coco: CocoAp, aps: Mapping[int, float]) -> Column:
    meaning = "COCO's mean over IoUs from 0.5 to 0.95, with no limit on the objects in an image"
    return Column("COCO AP", meaning, {index: coco.of_class(index) for index in aps})
