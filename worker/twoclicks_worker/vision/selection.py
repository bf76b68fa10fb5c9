"""Which images to label next: those that the classifier is unsure of, and unlike the labelled ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from twoclicks_worker.vision.head import TokenClassifier

PLANNED = 50
"""This many images are chosen one after another, each unlike those before it."""


@dataclass(frozen=True)
class Summary:
    look: NDArray[np.float32]
    """A unit vector for what seem to be the image's objects."""
    amounts: NDArray[np.float32]
    doubts: NDArray[np.float32]
    """For each class but the background: how much of it there seems to be, and how much is unsure."""


@torch.inference_mode()
def summarise(classifier: TokenClassifier, tokens: NDArray[np.float16]) -> Summary:
    standardised = classifier.standardise(torch.tensor(tokens, device=classifier.mean.device))
    probabilities = classifier(standardised).softmax(1)
    look = torch.nn.functional.normalize((1 - probabilities[:, 0]) ** 2 @ standardised, dim=0)
    objects = probabilities[:, 1:]
    # The floors take out what every token gives every class. The roots make a large object count as one.
    amounts = (objects - 0.1).clamp(min=0).mean(0).sqrt()
    doubts = ((objects - 0.05).clamp(min=0) * (1 - objects)).mean(0).sqrt()
    return Summary(look.cpu().numpy(), amounts.cpu().numpy(), doubts.cpu().numpy())


def rank(candidates: Sequence[Summary], labelled: Sequence[Summary]) -> NDArray[np.float64]:
    """Each candidate's usefulness: the higher, the sooner it should be labelled.

    Doubt about a class is worth more, the less of that class is labelled.
    """
    looks = np.stack([summary.look for summary in candidates])
    doubts = np.stack([summary.doubts for summary in candidates]) + 1e-4
    likeness = (looks @ np.stack([summary.look for summary in labelled]).T).max(1)
    taught = 0.3 + np.sum([summary.amounts for summary in labelled], 0)

    def worth() -> NDArray[np.float64]:
        """From 0 to 1."""
        return np.asarray(np.tanh(doubts @ (1 / taught) * np.sqrt((1 - likeness).clip(0)) / 10), np.float64)

    planned = np.zeros(len(candidates))
    for place in range(min(PLANNED, len(candidates))):
        best = int(np.where(planned > 0, -1, worth()).argmax())
        planned[best] = 1 + PLANNED - place
        likeness = np.maximum(likeness, looks @ looks[best])
        taught += candidates[best].amounts
    return np.where(planned > 0, planned, worth())
