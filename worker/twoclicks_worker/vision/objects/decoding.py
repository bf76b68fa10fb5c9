"""From the detector's outputs to a list of boxes, for an image of any size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise, product
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchvision.ops import batched_nms

from twoclicks_worker.vision.objects.boxes import alike, centres, clip, sides
from twoclicks_worker.vision.objects.crops import MIDDLE, SPREAD
from twoclicks_worker.vision.objects.network import DETAIL, STRIDE, Detector, Inputs
from twoclicks_worker.vision.objects.records import LEAST_SCORE, Found

LONGEST = 24
"""In cells: an object no longer than this lies whole in the window that answers for it."""
WINDOW = 2 * LONGEST
SLACK = 1
"""In cells. Both windows answer for an object this near to their seam, lest each leave it to the other."""
LEAST_PROPOSAL = 0.03
THINNEST = 0.05
"""In cells, of a box."""
SAME_PROPOSAL, SAME_OBJECT, SAME_BOX = 0.7, 0.45, 0.8
"""Overlaps from which boxes count as one: before the second stage, in one class, and across classes."""
VOTING_OVERLAP = 0.6
AT_ONCE = 512
"""Boxes, which bounds the memory of the second stage."""


@dataclass(frozen=True)
class Boxes:
    boxes: Tensor
    """(n, 4)"""
    scores: Tensor
    classes: Tensor
    """From 0."""

    def __getitem__(self, chosen: Tensor) -> Self:
        return type(self)(self.boxes[chosen], self.scores[chosen], self.classes[chosen])

    @classmethod
    def none(cls) -> Self:
        return cls(torch.zeros(0, 4), torch.zeros(0), torch.zeros(0, dtype=torch.long))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def stretched(self, source: Sequence[int], target: Sequence[int]) -> Self:
        """From an image of one (width, height) to another."""
        shares = (self.boxes / torch.tensor([*source, *source])).clamp(0, 1)
        return type(self)(shares * torch.tensor([*target, *target]), self.scores, self.classes)

    def to_found(self) -> list[Found]:
        rows = zip(self.classes.tolist(), self.boxes.tolist(), self.scores.tolist(), strict=True)
        return [Found(key + 1, tuple(box), score) for key, box, score in rows]

    def distinct(self) -> Self:
        """By falling score."""
        return self[batched_nms(self.boxes, self.scores, self.classes, SAME_OBJECT)]


@torch.inference_mode()
def find_boxes(detector: Detector, tokens: NDArray[np.float16], detail: NDArray[np.uint8]) -> Boxes:
    """In cells, in no order. Objects longer than LONGEST may be missed if the grid needs several windows."""
    rows, columns = tokens.shape[:2]
    alone, shared = [], []
    for (y0, y1, top, bottom), (x0, x1, left, right) in product(_spans(rows), _spans(columns)):
        pixels = detail[y0 * DETAIL : y1 * DETAIL, x0 * DETAIL : x1 * DETAIL]
        found = _find_in_window(detector, tokens[y0:y1, x0:x1], pixels)
        found.boxes.add_(torch.tensor([x0, y0, x0, y0]))
        outwards, core = torch.tensor([-1, -1, 1, 1]), torch.tensor([left, top, right, bottom])
        depth = ((core - centres(found.boxes).repeat(1, 2)) * outwards).amin(1)
        room = (torch.tensor([x0, y0, x1, y1]) - found.boxes) * outwards
        whole = ((room > 0.5) | core.isinf()).all(1)
        # Suppression takes quadratic time, so only what another window can have found goes through it.
        near = depth < SLACK + sides(found.boxes).amax(1) / 2
        alone.append(found[whole & ~near])
        shared.append(found[whole & near & (depth > -SLACK)])
    return Boxes.join([*alone, Boxes.join(shared).distinct()])


def _spans(length: int) -> Iterator[tuple[int, int, float, float]]:
    """Where each window starts and stops along an axis, and the stretch that it answers for."""
    count = 1 + max(0, math.ceil((length - WINDOW) / (WINDOW - LONGEST)))
    starts = np.linspace(0, max(0, length - WINDOW), count).round().astype(int).tolist()
    seams = [-math.inf, *((first + second + WINDOW) / 2 for first, second in pairwise(starts)), math.inf]
    for start, (low, high) in zip(starts, pairwise(seams), strict=True):
        yield start, min(start + WINDOW, length), low, high


def _find_in_window(detector: Detector, tokens: NDArray[np.float16], detail: NDArray[np.uint8]) -> Boxes:
    if np.ptp(detail) == 0:
        # DINOv2 makes up features for a plain colour.
        return Boxes.none()
    cells, pixels = (
        torch.tensor(grid, device=detector.mean.device).float()[None] for grid in (tokens, detail)
    )
    views = [_find_in_view(detector, cells, pixels, 1)]
    if detector.mirrors:
        views.append(_find_in_view(detector, cells.flip(2), pixels.flip(2), -1))
        views[1].boxes[:, [0, 2]] = tokens.shape[1] - views[1].boxes[:, [2, 0]]
    every = Boxes.join(views)
    best = every.distinct()
    numbers, voters, _ = alike(best.boxes, every.boxes, VOTING_OVERLAP)
    votes = every.scores[voters] ** 3 * (best.classes[numbers] == every.classes[voters])
    boxes = _averages(every.boxes[voters], votes, numbers, len(best.boxes))
    # A second guess at an object's class stays in the list, but must not count as another object.
    numbers, rivals, _ = alike(boxes, boxes, SAME_BOX)
    best.scores[numbers[rivals < numbers].unique()] /= 2
    return Boxes(boxes, best.scores, best.classes)


def _averages(values: Tensor, weights: Tensor, groups: Tensor, count: int) -> Tensor:
    """(count, k) from (n, k), for groups that each have some weight."""
    totals = weights.new_zeros(count).index_add_(0, groups, weights)
    shares = (weights / totals[groups])[:, None]
    return values.new_zeros(count, values.shape[1]).index_add_(0, groups, values * shares)


def _find_in_view(detector: Detector, tokens: Tensor, detail: Tensor, sign: int) -> Boxes:
    """On the CPU, with many boxes for each object."""
    rows, columns = tokens.shape[1:3]
    padding = np.array([0, -columns % STRIDE, 0, -rows % STRIDE])
    inputs = Inputs(
        functional.pad(tokens, [0, 0, *padding.tolist()]),
        functional.pad((detail - MIDDLE) / SPREAD, [0, 0, *(DETAIL * padding).tolist()]),
        functional.pad(tokens.new_ones(1, rows, columns), padding.tolist()),
        tokens.new_tensor([[[sign, 0], [0, 1]]]),
    )
    proposals, frame = detector(inputs), tokens.new_tensor([0, 0, columns, rows])
    scores = proposals.logits[0].sigmoid() * inputs.inside.flatten()[proposals.cells]
    boxes = clip(proposals.boxes[0], frame)
    likely = ((scores > LEAST_PROPOSAL) & (sides(boxes).amin(1) > THINNEST)).nonzero()[:, 0]
    if not len(likely):
        return Boxes.none()
    scores, boxes = scores[likely].cpu(), boxes[likely].cpu()
    classes = proposals.classes.flatten(0, 2)[proposals.cells[likely]].softmax(1).cpu()
    kept = batched_nms(boxes, scores, classes.argmax(1), SAME_PROPOSAL)
    numbers, voters, overlaps = alike(boxes[kept], boxes, SAME_PROPOSAL)
    votes = overlaps**4 * scores[voters] ** 2
    boxes, classes = (_averages(part[voters], votes, numbers, len(kept)) for part in (boxes, classes))

    parts = [detector.reconsider(proposals, some[None].to(frame.device)) for some in boxes.split(AT_ONCE)]
    boxes, logits, named = (torch.cat(part, 1)[0].cpu() for part in zip(*parts, strict=True))
    boxes = clip(boxes, frame.cpu())
    fits = (scores[kept] * logits.sigmoid()).sqrt() * (sides(boxes).amin(1) > THINNEST)
    chances = fits[:, None] * (classes + named.softmax(1)) / 2
    numbers, chosen = (chances >= LEAST_SCORE).nonzero().T
    return Boxes(boxes[numbers], chances[numbers, chosen], chosen)
