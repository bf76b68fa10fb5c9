"""Trains the boundary network on small crops of its lessons."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from twoclicks_worker.vision.boundaries.detectors import Lesson
from twoclicks_worker.vision.boundaries.marks import IGNORE, POSITIVE
from twoclicks_worker.vision.boundaries.network import EdgeNetwork
from twoclicks_worker.vision.boundaries.views import CELL
from twoclicks_worker.vision.geometry import mirrored
from twoclicks_worker.vision.muon import Muon

CROP_CELLS, BATCH = 8, 8
LEVEL_WEIGHTS = 0.15, 0.15, 0.25, 1
"""Of the losses at the strides 16, 8, 4 and 2."""
BALANCE = 0.4
"""At 1, positives weigh as much in all as negatives do, as in HED. That saturates the strengths."""
RATE, FILTER_RATE = 5e-3, 0.03
DECAY, FILTER_DECAY = 0.1, 0.05


def _targets(lesson: Lesson) -> Tensor:
    """float16 (h, w, 2) at stride 2: how much each place counts as positive, and as negative."""
    marks = np.stack(lesson.marks)
    # People, and masks, miss an outline by a pixel or so.
    positive = 1.7 * cv2.GaussianBlur((marks == POSITIVE).mean(0, np.float32), (0, 0), 0.8)
    negative = (marks != IGNORE).mean(0, np.float32) - positive
    both = torch.from_numpy(np.stack([positive, negative]).clip(0, 1))
    return functional.avg_pool2d(both, 2).permute(1, 2, 0).contiguous().half()


def fit_network(
    network: EdgeNetwork, lessons: Sequence[Lesson], steps: int, random: np.random.Generator
) -> Iterator[float]:
    """Yields each step's loss."""
    device = network.axes.device
    crops = _Crops(lessons, random)
    filters = [p for p in network.parameters() if p.ndim == 4 and p.shape[2] > 1]
    others = [p for p in network.parameters() if p.ndim < 4 or p.shape[2] == 1]
    optimiser = torch.optim.AdamW(others, RATE, weight_decay=DECAY, fused=True)
    muon = Muon(filters, FILTER_DECAY)
    positive_weight = crops.imbalance**BALANCE
    with torch.no_grad():
        for score in network.scores:
            score.bias.fill_(float(np.log(positive_weight / crops.imbalance)))  # type: ignore[operator]
    network.train()
    for step in range(steps):
        *inputs, targets = (part.to(device) for part in crops.draw())
        # An outline must not move with the exposure, or with which hue is on which side.
        gains = np.exp(random.uniform(-0.35, 0.35, (BATCH, 3)))
        gains[:, 1:] *= random.choice([-1, 1], (BATCH, 2))
        levels = network(inputs, torch.tensor(gains[..., None, None], dtype=torch.float32, device=device))
        loss = balanced_loss(levels, targets.permute(0, 3, 1, 2).float(), positive_weight)
        network.zero_grad()
        loss.backward()
        pace = min((step + 1) / (0.05 * steps), (steps - step) / (0.8 * steps), 1)
        optimiser.param_groups[0]["lr"] = RATE * pace
        optimiser.step()
        muon.step(FILTER_RATE * pace)
        yield loss.item()
    network.eval()


def balanced_loss(levels: Sequence[Tensor], targets: Tensor, positive_weight: float) -> Tensor:
    """Cross-entropy of logits (batch, 1, h, w) at every stride, for targets (batch, 2, h, w) at stride 2."""
    losses = []
    for logits, weight in zip(levels, LEVEL_WEIGHTS, strict=True):
        positive, negative = functional.avg_pool2d(targets, targets.shape[2] // logits.shape[2]).split(1, 1)
        costs = positive_weight * positive * functional.softplus(-logits) + negative * functional.softplus(
            logits
        )
        losses.append(weight * costs.mean())
    return torch.stack(losses).sum()


class _Crops:
    """Draws windows of the lessons, more often where there are outlines, and never where all is ignored."""

    def __init__(self, lessons: Sequence[Lesson], random: np.random.Generator) -> None:
        self._maps = [[*lesson.inputs, _targets(lesson)] for lesson in lessons]
        self._random = random
        sums = [
            functional.avg_pool2d(maps[-1].permute(2, 0, 1).float(), CELL // 2).flatten(1)
            for maps in self._maps
        ]
        self._starts = np.cumsum([0, *(part.shape[1] for part in sums)])
        positive, negative = torch.cat(sums, 1).double().numpy()
        self.imbalance = float(np.clip(negative.sum() / positive.sum(), 1, 1000))
        """Negatives for each positive."""
        self._cumulative = (positive / positive.sum() + negative / negative.sum().clip(1e-9)).cumsum()

    def draw(self) -> list[Tensor]:
        """A batch of each input, and of the targets."""
        cells = self._cumulative.searchsorted(self._random.random(BATCH) * self._cumulative[-1], "right")
        return [torch.stack(parts) for parts in zip(*map(self._around, cells.tolist()), strict=True)]

    def _around(self, cell: int) -> Iterator[Tensor]:
        number = int(self._starts.searchsorted(cell, "right")) - 1
        maps = self._maps[number]
        grid = maps[1].shape[:2]
        corner = np.subtract(
            divmod(cell - self._starts[number], grid[1]), self._random.integers(CROP_CELLS, size=2)
        )
        top, left = corner.clip(0, np.subtract(grid, CROP_CELLS).clip(0)).tolist()
        # Tokens are moved but not changed, which also keeps the network from learning them by heart.
        way = int(self._random.choice([-1, 1]))
        for part in maps:
            zoom = len(part) // grid[0]
            y = mirrored(top * zoom, (top + CROP_CELLS) * zoom, part.shape[0])
            x = mirrored(left * zoom, (left + CROP_CELLS) * zoom, part.shape[1])[::way]
            places = torch.from_numpy((y[:, None] * part.shape[1] + x).ravel())
            yield part.flatten(0, 1).index_select(0, places).unflatten(0, (len(y), len(x)))
