"""Losses against evidence."""

import torch
from torch import Tensor

SMOOTHING = 0.05
OVERLAP_WEIGHT = 3


def evidence_loss(
    logits: Tensor, known: Tensor, partial: Tensor, allowed: Tensor, overlap_weight: float = OVERLAP_WEIGHT
) -> Tensor:
    """Cross-entropy on what is known, and a soft IoU, in which every class counts the same.

    `logits`, `known` and `allowed` are float (n, classes), `partial` (n,). Of sample i, the share
    `known[i, c]` has class c, and the share `partial[i]` one of the classes where `allowed[i]` is 1.
    """
    scores = logits.log_softmax(1)
    probabilities = scores.exp()
    certain = known.sum(1)
    likelihood = (1 - SMOOTHING) * (known * scores).sum(1) + SMOOTHING * certain * scores.mean(1)
    likelihood = likelihood + partial * (probabilities * allowed).sum(1).clamp(min=1e-6).log()
    cross_entropy = -likelihood.sum() / (certain + partial).sum().clamp(min=1)

    claimed = probabilities * (certain[:, None] + partial[:, None] * (1 - allowed))
    shared = (probabilities * known).sum(0)
    overlap = (shared + 1) / (claimed.sum(0) + known.sum(0) - shared + 1)
    present = known.sum(0) > 0
    return cross_entropy + overlap_weight * torch.where(present, 1 - overlap, 0).sum() / present.sum().clamp(
        min=1
    )
