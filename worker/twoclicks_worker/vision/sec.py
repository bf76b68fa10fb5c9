"""Seed, expand and constrain (Kolesnikov and Lampert, 2016): a classifier of tokens trained on tags."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from twoclicks_worker.vision.activation_maps import CAM_THRESHOLD
from twoclicks_worker.vision.dense_crf import DenseCrf
from twoclicks_worker.vision.fitting import descend
from twoclicks_worker.vision.head import TokenClassifier

STEPS = 300
IMAGE_BATCH = 3
BACKGROUND_SHARE = 0.1
OBJECT_DECAY, BACKGROUND_DECAY = 0.996, 0.999
PAPER_CELLS = 41 * 41
"""The decays are for this many cells."""


@dataclass(frozen=True)
class Seeded:
    """One image. Its classes leave the background out."""

    tokens: Tensor
    """(cells, width)"""
    maps: Tensor
    """Activation maps (cells, classes)."""
    present: Tensor
    absent: Tensor
    """bool (classes,)"""
    colours: np.ndarray
    """RGB (rows, columns, 3), a pixel for each cell."""


def fit_sec(
    classifier: TokenClassifier, images: Sequence[Seeded], random: np.random.Generator
) -> Iterator[float]:
    crfs: dict[int, DenseCrf] = {}

    def loss(number: int) -> Tensor:
        image = images[number]
        scores = classifier(classifier.standardise(image.tokens)).log_softmax(1)
        if number not in crfs:
            crfs[number] = DenseCrf(image.colours, scores.device)
        refined = crfs[number].refine(scores.detach().exp().T.unflatten(1, image.colours.shape[:2]))
        constrain = torch.nn.functional.kl_div(scores, refined.flatten(1).T, reduction="batchmean")
        return seed_loss(scores, image.maps) + expand_loss(scores, image.present, image.absent) + constrain

    def step() -> Tensor:
        return torch.stack(list(map(loss, random.integers(len(images), size=IMAGE_BATCH).tolist()))).mean()

    return descend(classifier.parameters(), step, STEPS, rate=2e-3, decay=1)


def seed_loss(scores: Tensor, maps: Tensor) -> Tensor:
    """Cross-entropy on the strongest cells of each map, and on the weakest of all as background.

    `scores` is log-probabilities (cells, 1 + classes).
    """
    strength, best = maps.max(1)
    seeded = (strength > CAM_THRESHOLD) | (strength <= strength.quantile(BACKGROUND_SHARE))
    targets = torch.where(strength > CAM_THRESHOLD, best + 1, 0)
    return torch.nn.functional.nll_loss(scores[seeded], targets[seeded])


def expand_loss(scores: Tensor, present: Tensor, absent: Tensor) -> Tensor:
    """Asks for a fair area of each class that is present, and for no cell of one that is absent."""
    probabilities = scores.exp()
    objects = probabilities[:, 1:]
    missing = -rank_pool(objects[:, present], OBJECT_DECAY).log()
    invented = -(1 - objects[:, absent].amax(0)).clamp(min=1e-4).log()
    background = -rank_pool(probabilities[:, :1], BACKGROUND_DECAY).log().sum()
    return missing.sum() / max(len(missing), 1) + invented.sum() / max(len(invented), 1) + background


def rank_pool(probabilities: Tensor, decay: float) -> Tensor:
    """(cells, classes) to (classes,): a mean in which each cell counts less than the next likelier one."""
    cells = len(probabilities)
    weights: Tensor = decay ** (torch.arange(cells, device=probabilities.device) * PAPER_CELLS / cells)
    return (weights @ probabilities.sort(0, descending=True).values / weights.sum()).clamp(min=1e-4)
