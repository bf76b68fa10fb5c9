"""Scores of predictions. Each is measured against what people drew, never against pseudo-labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.examples import Example
from twoclicks_core.labels import Labels
from twoclicks_core.masks import Mask
from twoclicks_worker.pipeline.labelling import object_boxes
from twoclicks_worker.vision.evidence import EvidenceBuilder
from twoclicks_worker.vision.geometry import filled_box, scale_box

Tally = NDArray[np.float64]
"""(classes, factors, 2), the background first. A class's score is the product of its factors' ratios."""
WORST_IMAGES = 8
TAG_SHARE = 0.002
"""A prediction shows a class if it gives it this share of the image."""


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> NDArray[np.int64]:
    """(true class, predicted class) counts of the pixels whose truth is a class."""
    known = (truth >= 0) & (truth < classes)
    pairs = truth[known].astype(np.int64) * classes + predicted[known]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def iou_tally(counts: NDArray[np.int64]) -> Tally:
    return np.stack([counts.diagonal(), counts.sum(0) + counts.sum(1) - counts.diagonal()], -1)[
        :, None
    ].astype(float)


def class_scores(tally: Tally) -> list[float | None]:
    """None for a class that is neither labelled nor predicted."""
    scores = (tally[..., 0] / tally[..., 1].clip(1e-9)).prod(1)
    return [float(score) if seen else None for score, seen in zip(scores, tally[..., 1].sum(1), strict=True)]


def mean_score(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return sum(known) / len(known) if known else None


def _painted(
    example: Example, labels: Labels, class_ids: Sequence[int], predicted: np.ndarray
) -> NDArray[np.int64]:
    builder = EvidenceBuilder(class_ids, example.size, (predicted.shape[1], predicted.shape[0]))
    builder.add_labels(labels, [])
    evidence = builder.build()
    # Where a class was added after an image was done, predicting an older class is still an error.
    classes = len(class_ids) + 1
    ruled_out = (evidence.states >= classes) & ~evidence.allowed[evidence.states, predicted]
    return confusion(np.where(ruled_out, 0, evidence.states), predicted, classes)


def _mask_iou(example: Example, class_ids: Sequence[int], predicted: np.ndarray) -> Tally | None:
    labels = example.labels
    if not labels.done or not labels.masks or labels.boxes:
        return None
    return iou_tally(_painted(example, labels, class_ids, predicted))


def _scribble_accuracy(example: Example, class_ids: Sequence[int], predicted: np.ndarray) -> Tally | None:
    if not example.labels.scribbles:
        return None
    counts = _painted(example, Labels(scribbles=example.labels.scribbles), class_ids, predicted)
    return np.stack([counts.diagonal(), counts.sum(1)], -1)[:, None].astype(float)


def _box_agreement(example: Example, class_ids: Sequence[int], predicted: np.ndarray) -> Tally | None:
    labels = example.labels
    if "boxes" not in labels.complete_kinds:
        return None
    size = predicted.shape[1], predicted.shape[0]
    objects = object_boxes(labels)
    tally = np.zeros((len(class_ids) + 1, 2, 2))
    for index, class_id in enumerate(class_ids, 1):
        if labels.done_class_ids is not None and class_id not in labels.done_class_ids:
            continue
        found, boxed = predicted == index, np.zeros(predicted.shape, bool)
        for box in (box for owner, box in objects if owner == class_id):
            window = filled_box(scale_box(box, example.size, size), size).window
            boxed[window] = True
            tally[index, 0] += Mask.from_array(found[window]).pixels.size / found[window].size, 1
        tally[index, 1] = np.count_nonzero(found & boxed), np.count_nonzero(found)
    return tally


def _tag_agreement(example: Example, class_ids: Sequence[int], predicted: np.ndarray) -> Tally | None:
    labels = example.labels
    if "tags" not in labels.complete_kinds:
        return None
    found = np.bincount(predicted.ravel(), minlength=len(class_ids) + 1) > TAG_SHARE * predicted.size
    present = np.isin([0, *class_ids], list(labels.class_ids))
    judged = np.isin([0, *class_ids], class_ids if labels.done_class_ids is None else labels.done_class_ids)
    return np.stack([found & present, (found & judged) | present], -1)[:, None].astype(float)


@dataclass(frozen=True)
class Metric:
    name: str
    measured_against: str
    tally: Callable[[Example, Sequence[int], np.ndarray], Tally | None]


METRICS = (
    Metric("Mask IoU", "True masks on held-out images.", _mask_iou),
    Metric(
        "Box agreement",
        "Boxes on held-out images: how much of each box the prediction spans, times the share of the "
        "prediction that lies in boxes. It does not measure outlines.",
        _box_agreement,
    ),
    Metric("Scribble accuracy", "The pixels under strokes on held-out images.", _scribble_accuracy),
    Metric(
        "Tag agreement",
        "Tags on held-out images: of the images where a class is tagged or predicted, the share where it is "
        "both. It does not measure where the class is.",
        _tag_agreement,
    ),
)


class Scoreboard:
    """Adds up every metric that the examples' labels allow."""

    def __init__(self, class_ids: Sequence[int]) -> None:
        self._class_ids = class_ids
        self._tallies: dict[Metric, dict[int, Tally]] = defaultdict(dict)

    def add(self, image_id: int, example: Example, predicted: np.ndarray) -> None:
        """`predicted` is class indices (h, w), at any size."""
        for metric in METRICS:
            if (tally := metric.tally(example, self._class_ids, predicted)) is not None:
                self._tallies[metric][image_id] = tally

    def to_json(self) -> list[dict[str, Any]]:
        reports = []
        for metric, tallies in self._tallies.items():
            scores = class_scores(np.sum(list(tallies.values()), 0))[1:]
            by_image = {key: mean_score(class_scores(tally)[1:]) for key, tally in tallies.items()}
            worst = sorted((score, key) for key, score in by_image.items() if score is not None)[
                :WORST_IMAGES
            ]
            if worst:
                classes = zip(self._class_ids, scores, strict=True)
                reports.append(
                    {
                        "metric": metric.name,
                        "measured_against": metric.measured_against,
                        "images": len(tallies),
                        "mean": mean_score(scores),
                        "classes": [{"class_id": class_id, "score": score} for class_id, score in classes],
                        "worst": [{"image_id": key, "score": score} for score, key in worst],
                    }
                )
        return reports
