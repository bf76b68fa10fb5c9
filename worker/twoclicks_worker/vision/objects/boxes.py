"""Arithmetic on tensors of boxes (..., 4), which broadcast against each other."""

from itertools import chain

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor


def sides(boxes: Tensor) -> Tensor:
    """(..., 2): widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def overlap(first: Tensor, second: Tensor, *, generalised: bool = False) -> Tensor:
    """IoU. The generalised one (Rezatofighi et al.) goes on falling as boxes move apart."""
    shared = _area(first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2]))
    union = _area(sides(first)) + _area(sides(second)) - shared + 1e-6
    if not generalised:
        return shared / union
    hull = _area(first[..., 2:].maximum(second[..., 2:]) - first[..., :2].minimum(second[..., :2])) + 1e-6
    return shared / union - (hull - union) / hull


def alike(first: Tensor, second: Tensor, least: float) -> tuple[Tensor, Tensor, Tensor]:
    """The pairs of (n, 4) and (m, 4), on the CPU, whose IoU is over `least`: their places, and that IoU."""
    reach = sides(first).amax(1) * (1 / least - 1) / 2
    near = KDTree(centres(second).numpy()).query_ball_point(centres(first).numpy(), reach.numpy(), p=np.inf)
    rows = torch.repeat_interleave(torch.tensor([len(places) for places in near], dtype=torch.long))
    columns = torch.from_numpy(np.fromiter(chain.from_iterable(near), np.int64))
    overlaps = overlap(first[rows], second[columns])
    return rows[overlaps > least], columns[overlaps > least], overlaps[overlaps > least]


def clip(boxes: Tensor, frames: Tensor) -> Tensor:
    """Cut to the frames. Gradients pass as if they were not, so a side that is too far out can come back."""
    low, high = frames[..., :2], frames[..., 2:]
    inside = boxes.clamp(torch.cat([low, low], -1), torch.cat([high, high], -1))
    return boxes + (inside - boxes).detach()


def _area(extents: Tensor) -> Tensor:
    width, height = extents.clamp(min=0).unbind(-1)
    return width * height
