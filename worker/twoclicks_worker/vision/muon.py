"""Muon (Jordan et al.), which learns filters in far fewer steps than Adam.

torch's own takes only matrices, and works in bfloat16, which most CPUs lack.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9


class Muon:
    def __init__(self, weights: Iterable[Tensor], decay: float, iterations: int = 5) -> None:
        self._momenta = [(weight, torch.zeros_like(weight)) for weight in weights]
        self._decay, self._iterations = decay, iterations

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weight, momentum in self._momenta:
            assert weight.grad is not None
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
            update = self._orthogonal(update / (update.norm() + 1e-7))
            weight.mul_(1 - rate * self._decay).sub_(update.reshape(weight.shape), alpha=rate)

    def _orthogonal(self, update: Tensor) -> Tensor:
        for _ in range(self._iterations):
            gram = update @ update.T
            update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
        return update
