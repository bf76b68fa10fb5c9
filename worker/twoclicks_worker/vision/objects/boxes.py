"""Arithmetic on tensors of boxes (..., 4), which broadcast against each other."""

import torch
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


def clip(boxes: Tensor, frames: Tensor) -> Tensor:
    """Cut to the frames. Gradients pass as if they were not, so a side that is too far out can come back."""
    low, high = frames[..., :2], frames[..., 2:]
    inside = boxes.clamp(torch.cat([low, low], -1), torch.cat([high, high], -1))
    return boxes + (inside - boxes).detach()


def _area(extents: Tensor) -> Tensor:
    width, height = extents.clamp(min=0).unbind(-1)
    return width * height
