"""Learns from a few true masks which parts of filled boxes to doubt (Neven et al., 2021)."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from twoclicks_core.errors import InputError
from twoclicks_worker.vision.fitting import TOKEN_BATCH, calibrate, descend, draw_batches, dropout
from twoclicks_worker.vision.head import TokenClassifier
from twoclicks_worker.vision.losses import evidence_loss
from twoclicks_worker.vision.samples import TokenSamples

HIDDEN = 64
MAX_LOG_VARIANCE = 6
DRAWS = 20
THRESHOLD = 2.5
"""The variance above which a box's label is flipped."""
SOFTNESS = 0.25
WARM_UP = 0.3
"""The share of the steps before bootstrapping starts: the variance must mean something first."""


class Spread(nn.Module):
    """Standardised tokens (..., width) to the log variance of each class's logit (..., classes)."""

    def __init__(self, width: int, classes: int) -> None:
        """`classes` counts the background."""
        super().__init__()
        self.hidden = nn.Linear(width, HIDDEN)
        self.output = nn.Linear(HIDDEN, classes)
        self.doubted = nn.Buffer(torch.arange(classes) > 0)
        """Only a class with true masks is doubted: nothing shows where the boxes of another are wrong."""

    def forward(self, standardised: Tensor) -> Tensor:
        unbounded: Tensor = self.output(functional.gelu(self.hidden(standardised)))
        return MAX_LOG_VARIANCE * (unbounded / MAX_LOG_VARIANCE).tanh()


@torch.no_grad()
def doubt(classifier: TokenClassifier, spread: Spread, tokens: Tensor) -> Tensor:
    """For raw tokens (..., width): from 0 to 1, (..., classes), how far a box of each class is wrong there.

    It means nothing outside that class's boxes. Above a half, training trusts the classifier instead.
    """
    return _flips(spread(classifier.standardise(tokens))) * spread.doubted


def expected_scores(logits: Tensor, log_variance: Tensor, noise: Tensor) -> Tensor:
    """The log of the mean softmax of Gaussian logits. All are (n, classes), and `noise` (draws, n, classes).

    Two classes have a closed form, which takes the object's variance as that of the logits' difference.
    """
    if logits.shape[1] == 2:
        return (logits * (1 + math.pi / 8 * log_variance[:, 1:].exp()).rsqrt()).log_softmax(1)
    draws = logits + (log_variance / 2).exp() * noise
    return (draws - draws.logsumexp(2, keepdim=True)).logsumexp(0) - math.log(len(noise))


@torch.no_grad()
def bootstrap(logits: Tensor, log_variance: Tensor, claimed: Tensor) -> Tensor:
    """Targets for the shares (n, classes) that boxes claim. What is doubted goes to the likeliest class.

    That may be the box's own: to flip what the classifier agrees with would wear small objects away.
    """
    flipped = claimed * _flips(log_variance)
    return (claimed - flipped).scatter_add(1, logits.argmax(1, keepdim=True), flipped.sum(1, keepdim=True))


def fit_uncertain(
    classifier: TokenClassifier,
    spread: Spread,
    exact: TokenSamples,
    boxed: TokenSamples,
    steps: int,
    random: np.random.Generator,
) -> Iterator[float]:
    """Fits both modules, yielding each step's loss. `exact` is from true masks, `boxed` from filled boxes."""
    if not exact.known[:, 1:].any():
        raise InputError("No true mask shows which parts of a box to doubt. Draw masks on a few images.")
    device = classifier.mean.device
    samples = TokenSamples.join([exact, boxed])
    calibrate(classifier, samples)
    spread.doubted[1:] = torch.from_numpy(exact.known[:, 1:].any(0))

    # Half of a batch is exact however few the masks, or the boxes would outvote them.
    half = TOKEN_BATCH // 2
    rows = draw_batches(exact, steps, random)
    if len(boxed.tokens):
        rows[:, half:] = len(exact.tokens) + draw_batches(boxed, steps, random)[:, half:]
    batches = enumerate(rows)
    kept = dropout(4 * TOKEN_BATCH, samples.tokens.shape[1], random).to(device)
    noise = torch.from_numpy(
        random.standard_normal((DRAWS, 4 * TOKEN_BATCH, len(spread.doubted)), np.float32)
    )
    noise = noise.to(device)

    def step() -> Tensor:
        (number, batch), first = next(batches), int(random.integers(3 * TOKEN_BATCH))
        tokens, known, partial, allowed = (
            torch.from_numpy(array[batch]).to(device).float()
            for array in (samples.tokens, samples.known, samples.partial, samples.allowed)
        )
        standardised = classifier.standardise(tokens) * kept[first : first + TOKEN_BATCH]
        logits = classifier(standardised)

        claimed = known * spread.doubted * torch.from_numpy(batch >= len(exact.tokens)).to(device)[:, None]
        inside = claimed.any(1).nonzero()[:, 0]
        claimed, log_variance = claimed[inside], spread(standardised[inside])
        scores = expected_scores(logits[inside], log_variance, noise[:, first : first + len(inside)])
        targets = bootstrap(logits[inside], log_variance, claimed) if number >= WARM_UP * steps else 0
        known[inside] += targets - claimed
        return evidence_loss(logits, known, partial, allowed) - (claimed * scores).sum() / TOKEN_BATCH

    return descend([*classifier.parameters(), *spread.parameters()], step, steps, rate=4e-3, decay=1)


def _flips(log_variance: Tensor) -> Tensor:
    return ((log_variance.exp() - THRESHOLD) / SOFTNESS).sigmoid()
