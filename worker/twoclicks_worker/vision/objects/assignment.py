"""Which anchors answer for which object: those in its box that already find it best (Feng et al., TOOD)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from twoclicks_worker.vision.objects.boxes import centres, overlap, sides
from twoclicks_worker.vision.objects.crops import Batch
from twoclicks_worker.vision.objects.network import ANCHORS, Proposals

ANCHORS_A_SIDE = 3
"""An object gets this many anchors for each cell of its side."""
FEWEST_ANCHORS = 3


@dataclass(frozen=True)
class Assignment:
    """A row for each anchor that has an object. Anchors and cells are numbered through the whole batch."""

    anchors: Tensor
    cells: Tensor
    objects: Tensor
    overlaps: Tensor
    weights: Tensor
    """Those of each object add up to its own."""
    boxed: Tensor
    """bool (cells, classes), for all cells: whether a box of the class covers it."""


@torch.no_grad()
def assign(batch: Batch, proposals: Proposals, boxes: Tensor, semantic: Tensor) -> Assignment:
    """`boxes` is (anchors, 4) and `semantic` log-probabilities (cells, 1 + classes), of all the crops."""
    side = proposals.classes.shape[1]
    objects, places = _anchors_within(batch.boxes, side * ANCHORS)
    crops, classes, truth = batch.crops[objects], batch.classes[objects], batch.boxes[objects]
    within = places[:, 1] * side * ANCHORS + places[:, 0]
    anchors, cells = crops * len(proposals.cells) + within, crops * side**2 + proposals.cells[within]
    boxed = torch.zeros_like(semantic[:, 1:], dtype=torch.bool)
    boxed[cells, classes] = True

    overlaps = overlap(boxes[anchors], truth)
    offsets = ((places + 0.5) / ANCHORS - centres(truth)) / (sides(truth) / 2).clamp(min=0.5 / ANCHORS)
    fitness = (semantic[cells, classes + 1].exp() + 0.02).sqrt() * (overlaps + 0.05) ** 4
    fitness *= (-1.5 * offsets.square().sum(1)).exp()
    quotas = (ANCHORS_A_SIDE * sides(truth).prod(1).sqrt()).floor().clamp(min=FEWEST_ANCHORS)
    chosen = (_ranks(objects, fitness) < quotas).nonzero()[:, 0]
    chosen = chosen[_ranks(anchors[chosen], overlaps[chosen]) == 0]
    objects = objects[chosen]
    weights = batch.weights[objects] / objects.bincount()[objects]
    return Assignment(anchors[chosen], cells[chosen], objects, overlaps[chosen], weights, boxed)


def _anchors_within(boxes: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Each pair of a box's number and an anchor's (column, row). The tiniest box has its nearest anchor."""
    nearest = (centres(boxes) * ANCHORS).floor().clamp(0, side - 1)
    first = (boxes[:, :2] * ANCHORS - 0.5).ceil().minimum(nearest).long()
    spans = (boxes[:, 2:] * ANCHORS - 0.5).floor().maximum(nearest).long() - first + 1
    counts = spans.prod(1)
    owners = torch.repeat_interleave(counts)
    numbers = torch.arange(len(owners), device=boxes.device) - (counts.cumsum(0) - counts)[owners]
    return owners, first[owners] + torch.stack([numbers % spans[owners, 0], numbers // spans[owners, 0]], 1)


def _ranks(groups: Tensor, values: Tensor) -> Tensor:
    """Of each value in its group, from 0 for the highest."""
    order = values.argsort(descending=True, stable=True)
    grouped, regrouping = groups[order].sort(stable=True)
    ranks = torch.empty_like(order)
    ranks[order[regrouping]] = torch.arange(len(order), device=order.device) - torch.searchsorted(
        grouped, grouped
    )
    return ranks
