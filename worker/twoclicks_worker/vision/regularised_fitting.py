"""Tang's second phase: trains a whole head on pixels, by partial cross-entropy and a regulariser."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from twoclicks_core.recipes import Regulariser
from twoclicks_worker.vision.fitting import descend, draw_batches, dropout
from twoclicks_worker.vision.geometry import PATCH, mirrored
from twoclicks_worker.vision.head import HALO, Head
from twoclicks_worker.vision.inference import MIN_PROBABILITY
from twoclicks_worker.vision.losses import SMOOTHING
from twoclicks_worker.vision.regularisers import penalty
from twoclicks_worker.vision.samples import Tile, TokenSamples, count_by_cell

STEPS = 300
RATE = 3e-3
WINDOW_CELLS = 14
"""A step refines one window of this many cells a side."""
REHEARSED = 256
"""Labelled tokens from all the tiles in each step: a window shows few classes, and the rest must be kept."""
REHEARSAL_BUDGET = 50_000
_INNER = slice(HALO * PATCH, -HALO * PATCH)


def fit_regularised(
    head: Head,
    tiles: Sequence[Tile],
    regulariser: Regulariser | None,
    steps: int,
    random: np.random.Generator,
) -> Iterator[float]:
    """Yields each step's loss. The tiles need pixels. With no regulariser, it is cross-entropy alone.

    The classifier must be fitted already: a regulariser is content with one class everywhere.
    """
    classifier, device = head.classifier, head.device
    samples = TokenSamples.join([TokenSamples.draw(t, REHEARSAL_BUDGET / len(tiles), random) for t in tiles])
    batches = iter(draw_batches(samples, steps, random)[:, :REHEARSED])
    kept = dropout(4 * REHEARSED, samples.tokens.shape[1], random).to(device)
    order = iter(np.resize(random.permutation(len(tiles)), steps).tolist())

    def step() -> Tensor:
        batch, first = next(batches), int(random.integers(3 * REHEARSED))
        tokens, known = (torch.from_numpy(a[batch]).to(device) for a in (samples.tokens, samples.known))
        logits = classifier(classifier.standardise(tokens) * kept[first : first + REHEARSED])
        rehearsal = functional.cross_entropy(logits, known, label_smoothing=SMOOTHING)
        return rehearsal + _window_loss(head, tiles[next(order)], kept[first], regulariser, random)

    return descend(head.parameters(), step, steps, rate=RATE, decay=0.01)


def _window_loss(
    head: Head, tile: Tile, kept: Tensor, regulariser: Regulariser | None, random: np.random.Generator
) -> Tensor:
    pixels, cells, states = (torch.from_numpy(part).to(head.device) for part in _draw_window(tile, random))
    tokens, sets = (torch.tensor(array, device=head.device) for array in (tile.tokens, tile.evidence.allowed))
    scores = head.classifier.classify_tile(tokens, kept)[cells]
    context = head.refiner.describe(head.classifier.standardise(tokens[cells]), scores)
    labelled = ~sets.all(1)[states]
    allowed = sets[states[labelled]]

    # As in inference, only the likely classes are refined; here also one that suits each labelled pixel.
    likely = scores.amax((0, 1)) >= math.log(MIN_PROBABILITY)
    likely[allowed.byte().argmax(1)] = likely[0] = True
    classes = likely.nonzero()[:, 0]
    logs = head.refiner(pixels[None], scores[None], context[None], classes)[0].log_softmax(0)
    likelihoods = logs[:, labelled].masked_fill(~allowed[:, classes].T, -math.inf).logsumexp(0)
    loss: Tensor = -likelihoods.sum() / max(1, len(likelihoods))
    return loss + penalty(regulariser, logs.exp(), pixels[_INNER, _INNER].float()) if regulariser else loss


def _draw_window(tile: Tile, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pixels and token numbers with their halo, and the states of the inner pixels.

    The window holds a label, of each of the tile's classes equally often.
    """
    assert tile.pixels is not None
    grid = np.floor_divide(tile.evidence.states.shape, PATCH)
    counts = count_by_cell(tile.evidence).astype(np.float64)
    chances = counts @ (1 / counts.sum(0).clip(1)) + 1e-12
    cell = np.unravel_index(random.choice(len(chances), p=chances / chances.sum()), tuple(grid))
    size = grid.clip(max=WINDOW_CELLS)
    start = (np.array(cell) - random.integers(size)).clip(0, grid - size)
    spans = np.column_stack([start - HALO, start + size + HALO, grid])
    rows, columns = (mirrored(*span) for span in spans)
    y, x = (mirrored(*span) for span in PATCH * spans)
    states = tile.evidence.states.take(y[_INNER], 0).take(x[_INNER], 1).astype(np.int64)
    return tile.pixels.take(y, 0).take(x, 1), rows[:, None] * grid[1] + columns, states
