"""The talk's breakdown of false detections, and what each kind costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.names import fold
from twoclicks_worker.vision.objects.scoring import FALSE, IGNORED, Comparison, Ranking

KINDS = MISLOCALISED, SIMILAR, OTHER, BACKGROUND = (
    "Mislocalised",
    "Similar class",
    "Other class",
    "Background",
)
TOUCHING_IOU = 0.1
VOC_GROUPS = (
    {"bird", "cat", "cow", "dog", "horse", "person", "sheep"},
    {"aeroplane", "bicycle", "boat", "bus", "car", "motorbike", "train"},
    {"bottle", "chair", "diningtable", "pottedplant", "sofa", "tvmonitor"},
)


@dataclass(frozen=True)
class Kinship:
    """How classes are related, by their indices."""

    owners: Mapping[int, int]
    """The object's class, by its part's."""
    groups: Mapping[int, int]
    """Classes with the same number are similar."""
    meaning: str | None
    """Of "similar", or None if nothing says which classes are."""

    def kind(self, found: int, true: int) -> str:
        """Of a false detection of one class that touches a true object of another, or of the same."""
        if found == true:
            return MISLOCALISED
        # Every part lies on its own object, so that explains nothing.
        if self.owners.get(found) == true:
            return BACKGROUND
        return SIMILAR if self.groups.get(found, -1) == self.groups.get(true) else OTHER


def kinship_of(names: Sequence[str], owners: Mapping[int, int]) -> Kinship:
    if owners:
        return Kinship(owners, owners, "parts of the same object")
    voc = {name: number for number, group in enumerate(VOC_GROUPS) for name in group}
    keys = [fold(name) for name in names]
    if len(keys) > 1 and voc.keys() >= set(keys):
        groups = {index: voc[key] for index, key in enumerate(keys, 1)}
        return Kinship(
            {}, groups, "in the same group of VOC's: animals and people, vehicles, or indoor things"
        )
    return Kinship({}, {}, None)


@dataclass(frozen=True)
class Error:
    kind: str
    count: int
    """Of those that reach the threshold."""
    regained: float
    """How much the mean AP would rise if all of this kind were left out."""


def break_down(images: Sequence[Comparison], iou: float, threshold: float, kinship: Kinship) -> list[Error]:
    """For images with at least one true object between them."""
    outcomes = [image.match(iou) for image in images]
    kinds = [_kinds(image, kinship) for image in images]
    mean = fmean(Ranking.of(images, outcomes).average_precisions().values())
    errors = []
    for number, kind in enumerate(KINDS):
        if kind != SIMILAR or kinship.meaning:
            wrong = [
                (own == number) & (outcome == FALSE) for own, outcome in zip(kinds, outcomes, strict=True)
            ]
            count = sum(
                int((image.scores[own] >= threshold).sum()) for image, own in zip(images, wrong, strict=True)
            )
            without = (
                np.where(own, np.int8(IGNORED), outcome) for own, outcome in zip(wrong, outcomes, strict=True)
            )
            errors.append(
                Error(kind, count, fmean(Ranking.of(images, without).average_precisions().values()) - mean)
            )
    return errors


def _kinds(image: Comparison, kinship: Kinship) -> NDArray[np.int64]:
    """For each found object, were it false: the place of the first of KINDS that fits."""
    kinds = np.full(len(image.scores), KINDS.index(BACKGROUND))
    touching = image.ious > TOUCHING_IOU
    rows, columns = image.rows[touching], image.columns[touching]
    pairs = zip(image.indices[rows].tolist(), image.true_indices[columns].tolist(), strict=True)
    np.minimum.at(kinds, rows, np.array([KINDS.index(kinship.kind(*pair)) for pair in pairs], np.int64))
    return kinds
