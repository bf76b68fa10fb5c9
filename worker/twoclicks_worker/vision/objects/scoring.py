"""Matches found objects to true ones, and gives average precision, CorLoc and the best threshold."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.masks import Mask
from twoclicks_worker.vision.objects.overlaps import Places, box_areas, box_array, meeting, shared_pixels
from twoclicks_worker.vision.objects.records import LEAST_SCORE, Found, TrueObject

HIT, FALSE, IGNORED = 1, 0, -1
BOX_IOU = math.nextafter(0.5, 0)
"""A mask must pass its IoU, as the talk has it, but VOC lets a box just reach it."""
_NO_PIXELS = Mask(np.zeros((0, 0), bool), 0, 0, (1, 1))


@dataclass(frozen=True)
class Comparison:
    """One image's found and true objects without their shapes, and the pairs of them that overlap."""

    indices: Places
    """The class of each found object."""
    scores: NDArray[np.float64]
    true_indices: Places
    ignored: NDArray[np.bool_]
    """For each true object."""
    rows: Places
    """For each pair, its found object. The best score comes first, and then the best IoU."""
    columns: Places
    """For each pair, its true object, which may be of another class."""
    ious: NDArray[np.float64]
    """With a crowd, it is the share of the found object that lies in it."""

    @property
    def same_class(self) -> NDArray[np.bool_]:
        """For each pair."""
        return np.asarray(self.indices[self.rows] == self.true_indices[self.columns])

    def match(self, iou: float) -> NDArray[np.int8]:
        """HIT, FALSE or IGNORED for each found object. A hit takes a free true object, with over `iou`."""
        outcomes = np.full(len(self.scores), FALSE, np.int8)
        close, excused = self.same_class & (self.ious > iou), self.ignored[self.columns]
        outcomes[self.rows[close & excused]] = IGNORED
        close &= ~excused
        taken: set[int] = set()
        for row, column in zip(self.rows[close].tolist(), self.columns[close].tolist(), strict=True):
            if outcomes[row] != HIT and column not in taken:
                outcomes[row] = HIT
                taken.add(column)
        return outcomes


def compare_boxes(found: Sequence[Found], truth: Sequence[TrueObject]) -> Comparison:
    boxes, true_boxes = box_array(one.box for one in found), box_array(one.box for one in truth)
    rows, columns, shared = meeting(boxes, true_boxes)
    areas = box_areas(boxes)[rows], box_areas(true_boxes)[columns]
    return _comparison(found, truth, rows, columns, shared, shared, *areas)


def compare_masks(
    found: Sequence[Found], truth: Sequence[TrueObject], right: Callable[[int, int], int] | None = None
) -> Comparison:
    """`right` counts the shared pixels of a pair that earn credit, if not all of them do."""
    masks = [one.mask or _NO_PIXELS for one in found]
    true_masks = [one.mask or _NO_PIXELS for one in truth]
    rows, columns, _ = meeting(*(box_array(mask.box for mask in side) for side in (masks, true_masks)))
    pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
    shared = np.array([shared_pixels(masks[row], true_masks[column]) for row, column in pairs])
    credit = np.array([right(*pair) for pair in pairs]) if right else shared
    areas, true_areas = (
        np.array([np.count_nonzero(mask.pixels) for mask in side]) for side in (masks, true_masks)
    )
    return _comparison(found, truth, rows, columns, shared, credit, areas[rows], true_areas[columns])


def _comparison(
    found: Sequence[Found],
    truth: Sequence[TrueObject],
    rows: Places,
    columns: Places,
    shared: np.ndarray,
    credit: np.ndarray,
    areas: np.ndarray,
    true_areas: np.ndarray,
) -> Comparison:
    """The arrays are by pair."""
    crowds = np.array([one.crowd for one in truth], bool)
    ignored = crowds | np.array([one.ignored for one in truth], bool)
    unions = np.where(crowds[columns], areas, areas + true_areas - shared)
    ious = np.where(ignored[columns], shared, credit) / np.maximum(unions, 1e-12)
    scores = np.array([one.score for one in found], np.float64)
    order = np.lexsort((-ious, rows, -scores[rows]))
    indices = np.array([one.index for one in found], np.int64)
    true_indices = np.array([one.index for one in truth], np.int64)
    return Comparison(indices, scores, true_indices, ignored, rows[order], columns[order], ious[order])


@dataclass(frozen=True)
class Ranking:
    """The found objects of some images by falling score, but for those that are ignored."""

    indices: Places
    scores: NDArray[np.float64]
    hits: NDArray[np.bool_]
    wanted: Counter[int]
    """How many true objects each class has."""

    @classmethod
    def of(cls, images: Sequence[Comparison], outcomes: Iterable[NDArray[np.int8]]) -> Self:
        """Of one or more images, with the outcomes of each."""
        joined = np.concatenate(list(outcomes))
        scores = np.concatenate([image.scores for image in images])
        order = np.argsort(-scores, kind="stable")
        order = order[joined[order] != IGNORED]
        indices = np.concatenate([image.indices for image in images])
        wanted = Counter(index for image in images for index in image.true_indices[~image.ignored].tolist())
        return cls(indices[order], scores[order], joined[order] == HIT, wanted)

    @classmethod
    def at(cls, images: Sequence[Comparison], iou: float) -> Self:
        return cls.of(images, (image.match(iou) for image in images))

    def envelope(self, index: int) -> NDArray[np.float64]:
        """At each hit of the class, the best precision from there on."""
        ranks = np.flatnonzero(self.hits[self.indices == index]) + 1
        return np.maximum.accumulate((np.arange(1, len(ranks) + 1) / ranks)[::-1])[::-1]

    def average_precisions(self) -> dict[int, float]:
        """The area under the envelope at all recalls, for each class that has true objects."""
        return {
            index: float(self.envelope(index).sum()) / self.wanted[index] for index in sorted(self.wanted)
        }

    def f1(self, threshold: float) -> float | None:
        """Of all classes together. None if nothing is there and nothing is found."""
        hits = self.hits[self.scores >= threshold]
        total = len(hits) + self.wanted.total()
        return 2 * int(hits.sum()) / total if total else None


def corloc(images: Iterable[Comparison]) -> dict[int, float]:
    """For each class: of the images that have it, the share where its best box lies on a true one."""
    located: Counter[int] = Counter()
    present: Counter[int] = Counter()
    for image in images:
        outcomes = image.match(BOX_IOU)
        for index in set(image.true_indices[~image.ignored].tolist()):
            own = (image.indices == index) & (outcomes != IGNORED)
            present[index] += 1
            located[index] += bool(own.any() and outcomes[own][image.scores[own].argmax()] == HIT)
    return {index: located[index] / present[index] for index in sorted(present)}


def best_threshold(
    found_by_image: Iterable[Sequence[Found]], truth_by_image: Iterable[Sequence[TrueObject]]
) -> float | None:
    """The score from which to keep objects, for the best F1 of their boxes at IoU 0.5. None with no hit."""
    images = [compare_boxes(*image) for image in zip(found_by_image, truth_by_image, strict=True)]
    if not images or not (ranking := Ranking.at(images, BOX_IOU)).hits.any():
        return None
    scores = ranking.scores
    f1 = ranking.hits.cumsum() / (np.arange(1, len(scores) + 1) + ranking.wanted.total())
    # No threshold can part equal scores.
    f1[:-1][scores[:-1] == scores[1:]] = 0
    last = int(f1.argmax())
    # Halfway to the next score leaves the most room on either side.
    return max(LEAST_SCORE, float(scores[last] + np.append(scores, 0)[last + 1]) / 2)
