"""Trains the two stages of a head, one after the other. Both yield each step's loss."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from twoclicks_worker.vision.geometry import PATCH, mirrored
from twoclicks_worker.vision.head import HALO, Head, TokenClassifier
from twoclicks_worker.vision.losses import OVERLAP_WEIGHT, evidence_loss
from twoclicks_worker.vision.samples import Tile, TokenSamples, count_by_cell

TOKEN_BATCH = 1024
DROPOUT = 0.35
CLASS_BALANCE = 0.25
"""0 draws classes as often as they occur, 1 equally often."""
CROP_BATCH = 12
CROP_CELLS = 3


def fit_classifier(
    classifier: TokenClassifier,
    samples: TokenSamples,
    steps: int,
    random: np.random.Generator,
    overlap_weight: float = OVERLAP_WEIGHT,
) -> Iterator[float]:
    device = classifier.mean.device
    calibrate(classifier, samples)
    batches = iter(draw_batches(samples, steps, random))
    # Drawing fresh dropout for each step would take longer than the step.
    kept = dropout(4 * TOKEN_BATCH, samples.tokens.shape[1], random).to(device)

    def step() -> Tensor:
        batch, first = next(batches), int(random.integers(3 * TOKEN_BATCH))
        tokens, known, partial, allowed = (
            torch.from_numpy(array[batch]).to(device).float()
            for array in (samples.tokens, samples.known, samples.partial, samples.allowed)
        )
        logits = classifier(classifier.standardise(tokens) * kept[first : first + TOKEN_BATCH])
        return evidence_loss(logits, known, partial, allowed, overlap_weight)

    return descend(classifier.parameters(), step, steps, rate=4e-3, decay=1)


def fit_refiner(
    head: Head, tiles: Sequence[Tile], steps: int, random: np.random.Generator
) -> Iterator[float]:
    crops = [_Crops(head, tile, random) for tile in tiles]
    chances = np.sqrt([source.interest.sum() for source in crops], dtype=np.float64)

    def step() -> Tensor:
        chosen = random.choice(len(crops), CROP_BATCH, p=chances / chances.sum())
        pixels, tokens, scores, allowed = (
            torch.from_numpy(np.stack(parts)).to(head.device)
            for parts in zip(*(crops[index].draw() for index in chosen), strict=True)
        )
        context = head.refiner.describe(head.classifier.standardise(tokens), scores)
        logits = head.refiner(pixels, scores, context, slice(None)).permute(0, 2, 3, 1)
        # Neighbouring pixels teach the same, so a quarter of them is enough for the loss.
        row, column = random.integers(2, size=2).tolist()
        logits, allowed = (part[:, row::2, column::2].flatten(0, 2).float() for part in (logits, allowed))
        options = allowed.sum(1)
        partial = (options > 1) & (options < allowed.shape[1])
        return evidence_loss(logits, allowed * (options == 1)[:, None], partial.float(), allowed)

    return descend(head.refiner.parameters(), step, steps, rate=1.5e-2, decay=0.01)


class _Crops:
    """Draws small windows of a tile, most often where its classes meet or the classifier is wrong."""

    def __init__(self, head: Head, tile: Tile, random: np.random.Generator) -> None:
        assert tile.pixels is not None
        self._tile, self._pixels, self._random = tile, tile.pixels, random
        self._grid = rows, columns = tile.pixels.shape[0] // PATCH, tile.pixels.shape[1] // PATCH
        with torch.no_grad():
            # With dropout, the classifier errs here as it will on images that it has not seen.
            tokens, kept = torch.tensor(tile.tokens), dropout(1, tile.tokens.shape[1], random)
            scores = head.classifier.classify_tile(tokens.to(head.device), kept.to(head.device))
        self._scores = scores.cpu().numpy()
        counts = count_by_cell(tile.evidence)
        wrong = (counts * (1 - np.exp(self._scores) @ tile.evidence.allowed.T).clip(0)).sum(1)
        error = wrong / counts.sum(1).clip(1)
        self.interest = cv2.blur((error**2 + 0.005 * counts.any(1)).reshape(rows, columns), (3, 3)).clip(1e-9)
        self._cumulative = self.interest.cumsum(dtype=np.float64)

    def draw(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Pixels, tokens and scores with their halo, and the classes allowed for each inner pixel."""
        rows, columns = self._grid
        centre = divmod(
            int(self._cumulative.searchsorted(self._random.random() * self._cumulative[-1])), columns
        )
        reach = CROP_CELLS // 2 + HALO
        row_cells, column_cells = (
            mirrored(middle - reach, middle + reach + 1, count)
            for middle, count in zip(centre, (rows, columns), strict=True)
        )
        y, x = (
            mirrored((middle - reach) * PATCH, (middle + reach + 1) * PATCH, count * PATCH)
            for middle, count in zip(centre, (rows, columns), strict=True)
        )
        if self._random.random() < 0.5:
            column_cells, x = column_cells[::-1], x[::-1]
        cells = row_cells[:, None] * columns + column_cells
        inner = slice(HALO * PATCH, -HALO * PATCH)
        allowed = self._tile.evidence.allowed.take(self._tile.evidence.states[np.ix_(y[inner], x[inner])], 0)
        # An outline must not move with the exposure.
        gain, lift = math.exp(self._random.uniform(-0.4, 0.4)), self._random.uniform(0, 10)
        pixels = cv2.convertScaleAbs(self._pixels.take(y, 0).take(x, 1), alpha=gain, beta=lift)
        return pixels, self._tile.tokens[cells], self._scores[cells], allowed


def calibrate(classifier: TokenClassifier, samples: TokenSamples) -> None:
    """Sets how the classifier standardises tokens, and which classes it may give."""
    spread = samples.tokens[:: 1 + len(samples.tokens) // 10_000].astype(np.float32)
    classifier.mean.copy_(torch.from_numpy(spread.mean(0)))
    # The floor keeps a handful of alike tokens from blowing up the noise between them.
    classifier.deviation.copy_(torch.from_numpy(spread.std(0).clip(1)))
    classifier.taught[1:] = torch.from_numpy(samples.known[:, 1:].sum(0) > 0)


def draw_batches(samples: TokenSamples, steps: int, random: np.random.Generator) -> np.ndarray:
    """Rows of the samples, (steps, TOKEN_BATCH), with rare classes drawn more often."""
    # What is partly known is mostly background, so it shares the background's part of a batch.
    shares = np.column_stack([samples.known[:, 0] + samples.partial, samples.known[:, 1:]])
    shares *= samples.weights[:, None]
    chances = (shares @ (shares.sum(0) + 1) ** -CLASS_BALANCE).astype(np.float64)
    return random.choice(len(chances), (steps, TOKEN_BATCH), p=chances / chances.sum())


def dropout(rows: int, width: int, random: np.random.Generator) -> Tensor:
    return torch.from_numpy(random.random((rows, width)) > DROPOUT) / (1 - DROPOUT)


def descend(
    parameters: Iterable[Tensor], step: Callable[[], Tensor], steps: int, *, rate: float, decay: float
) -> Iterator[float]:
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        optimiser.zero_grad()
        loss = step()
        loss.backward()
        optimiser.step()
        schedule.step()
        yield loss.item()
