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
    """A unit vector for what seems to be the image's objects."""
    unsureness: float


@torch.inference_mode()
def summarise(classifier: TokenClassifier, tokens: NDArray[np.float16]) -> Summary:
    standardised = classifier.standardise(torch.tensor(tokens, device=classifier.mean.device))
    probabilities = classifier(standardised).softmax(1)
    look = torch.nn.functional.normalize((1 - probabilities[:, 0]) ** 2 @ standardised, dim=0)
    return Summary(look.cpu().numpy(), float((1 - probabilities.amax(1)).mean()))


def rank(candidates: Sequence[Summary], labelled: Sequence[Summary]) -> NDArray[np.float64]:
    """Each candidate's usefulness: the higher, the sooner it should be labelled."""
    looks = np.stack([summary.look for summary in candidates])
    unsureness = np.array([summary.unsureness for summary in candidates])
    distance = 1 - (looks @ np.stack([summary.look for summary in labelled]).T).max(1)
    usefulness = np.zeros(len(candidates))
    for place in range(min(PLANNED, len(candidates))):
        best = np.where(usefulness > 0, -1, unsureness * distance).argmax()
        usefulness[best] = 2 + PLANNED - place
        distance = np.minimum(distance, 1 - looks @ looks[best])
    return np.where(usefulness > 0, usefulness, unsureness * distance)
