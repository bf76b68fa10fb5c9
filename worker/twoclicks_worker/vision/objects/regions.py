"""Settles masks that claim the same pixels, within their frames, so that their size costs nothing."""

import numpy as np
from numpy.typing import NDArray

from twoclicks_worker.vision.objects.frames import SIDE, resample, within
from twoclicks_worker.vision.objects.overlaps import Boxes, box_areas, meeting

SAME_REGION = 0.7
"""The IoU from which two masks of a class are one object."""
DOUBT = 0.7
"""What a mask loses of its score if it holds a better one whole, or lies in one. Either may be right."""
NOWHERE = -8.0
"""The logit beyond a frame."""


def settle(
    logits: NDArray[np.float32], frames: Boxes, classes: np.ndarray, scores: np.ndarray, sure: float
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Logits (n, SIDE, SIDE) once rivals have shared out their pixels, and new scores: 0 for a repeat.

    Rivals are of one class, and score `sure` or more.
    """
    cells = box_areas(frames) / SIDE**2
    areas = cells * (logits > 0).sum((1, 2))
    first, second, _ = meeting(frames, frames)
    ranks = np.argsort(np.argsort(-scores, stable=True))
    pairs = np.flatnonzero((classes[first] == classes[second]) & (ranks[first] < ranks[second]))
    pairs = pairs[np.argsort(ranks[first[pairs]], stable=True)]

    def seen_from(own: int, other: int) -> np.ndarray:
        return resample(
            logits[other], within(frames[own], frames[other], (SIDE, SIDE)), (SIDE, SIDE), NOWHERE
        )

    lowered, rivals = scores * (areas > 0), []
    for better, worse in zip(first[pairs].tolist(), second[pairs].tolist(), strict=True):
        if lowered[better] >= lowered[worse] > 0:
            small, large = sorted((better, worse), key=cells.__getitem__)
            shared = cells[small] * np.count_nonzero(np.minimum(logits[small], seen_from(small, large)) > 0)
            if shared > SAME_REGION * (areas[small] + areas[large] - shared):
                lowered[worse] = 0
            elif shared:
                inside = min(1, shared / min(areas[small], areas[large]))
                lowered[worse] = min(lowered[worse], scores[worse] * (1 - DOUBT * inside**2))
                rivals.append((better, worse))
    settled = logits.copy()
    for better, worse in rivals:
        if lowered[worse] >= sure:
            for own, other in (better, worse), (worse, better):
                lead = logits[own] - seen_from(own, other) + np.log(lowered[own] / lowered[other])
                np.minimum(settled[own], lead, out=settled[own])
    return settled, lowered
