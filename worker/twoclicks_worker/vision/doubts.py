"""Finds labels that a classifier trained on other images contradicts."""

from dataclasses import dataclass

import numpy as np
import torch

from twoclicks_worker.vision.head import TokenClassifier
from twoclicks_worker.vision.samples import TokenSamples

SURE = 0.7
MIN_TOKENS = 3
MIN_SHARE = 0.3


@dataclass(frozen=True)
class Doubt:
    strength: float
    """0 to 1"""
    labelled: int
    believed: int
    """Class indices, with the background as 0."""


@torch.inference_mode()
def find_doubt(classifier: TokenClassifier, samples: TokenSamples, taught: np.ndarray) -> Doubt | None:
    """The strongest objection to an image's labels. `taught` is bool (classes,): those that were learnt."""
    tokens = torch.from_numpy(samples.tokens).to(classifier.mean.device)
    believed = classifier(classifier.standardise(tokens)).softmax(1).cpu().numpy()
    # Tokens on an outline are a mix of classes, and rightly in doubt.
    labelled = (samples.known > 0.9) & taught
    clashes = labelled.T.astype(np.float32) @ (believed * (believed > SURE))
    np.fill_diagonal(clashes, 0)
    strengths = clashes / labelled.sum(0).clip(1)[:, None]
    # An object that nobody labelled is a small share of the background, so its own size counts.
    strengths[0] = clashes[0] / (clashes[0] + 4 * MIN_TOKENS)
    # Models miss parts of objects far more often than people draw objects that are not there.
    strengths[:, 0] **= 3
    strengths[clashes < MIN_TOKENS * SURE] = 0
    row, column = divmod(int(strengths.argmax()), len(strengths))
    return Doubt(float(strengths[row, column]), row, column) if strengths[row, column] >= MIN_SHARE else None
