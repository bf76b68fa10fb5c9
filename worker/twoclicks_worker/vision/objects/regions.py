"""Settles masks that claim the same pixels, within their frames, so that their size costs nothing."""

import numpy as np
from numpy.typing import NDArray

from twoclicks_worker.vision.objects.frames import SIDE, resample, within
from twoclicks_worker.vision.objects.overlaps import Boxes, box_areas, meeting

SAME_REGION = 0.4
"""The IoU from which two masks of a class are one object."""
NOWHERE = -8.0
"""The logit beyond a frame."""


def settle(
    logits: NDArray[np.float32], frames: Boxes, classes: np.ndarray, scores: np.ndarray, sure: float
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Logits (n, SIDE, SIDE) once rivals have shared out their pixels, and which masks repeat no better one.

    Rivals are of one class, and score `sure` or more.
    """
    areas, cells = (logits > 0).sum((1, 2)), box_areas(frames) / SIDE**2
    first, second, _ = meeting(frames, frames)
    ranks = np.argsort(np.argsort(-scores, stable=True))
    pairs = np.flatnonzero((classes[first] == classes[second]) & (ranks[first] < ranks[second]))
    pairs = pairs[np.argsort(ranks[first[pairs]], stable=True)]

    def seen_from(own: int, other: int) -> np.ndarray:
        return resample(
            logits[other], within(frames[own], frames[other], (SIDE, SIDE)), (SIDE, SIDE), NOWHERE
        )

    kept, rivals = areas > 0, []
    for better, worse in zip(first[pairs].tolist(), second[pairs].tolist(), strict=True):
        if kept[better] and kept[worse]:
            small, large = sorted((better, worse), key=cells.__getitem__)
            shared = cells[small] * np.count_nonzero(np.minimum(logits[small], seen_from(small, large)) > 0)
            union = areas[small] * cells[small] + areas[large] * cells[large] - shared
            kept[worse] = shared <= SAME_REGION * union
            if shared and scores[worse] >= sure:
                rivals.append((better, worse))
    settled = logits.copy()
    for better, worse in rivals:
        if kept[worse]:
            for own, other in (better, worse), (worse, better):
                lead = logits[own] - seen_from(own, other) + np.log(scores[own] / scores[other])
                np.minimum(settled[own], lead, out=settled[own])
    return settled, kept
