"""Gaussian filtering in many dimensions, in time linear in the points (Adams et al., 2010)."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class Lattice:
    """Gives each point p the sum over all q of exp(-|f_p - f_q|^2 / 2) * value_q, roughly.

    Values are spread onto the corners of a permutohedral lattice, blurred there, and read back. Corners that
    no point touches are left out, which loses up to half of the sum where points are sparse. So divide by
    the result for ones: that ratio is close to the exact one.
    """

    def __init__(self, features: Tensor) -> None:
        """`features` is float (points, dimensions), in standard deviations. They get no gradient."""
        dimensions = features.shape[1]
        codes, self._weights, moves = _enclose(features.detach().float())
        codes, order = codes.flatten().sort(stable=True)
        corners, ranks, counts = codes.unique_consecutive(return_inverse=True, return_counts=True)
        self._corners = torch.empty_like(ranks).scatter_(0, order, ranks).view_as(self._weights)
        # Points are also listed by corner, so that spreading is a gather: quick, and repeatable on a GPU.
        self._points, self._point_weights = order // (dimensions + 1), self._weights.flatten()[order]
        self._starts = counts.cumsum(0) - counts

        # (axes, corners, 3): each corner between its neighbours. A missing neighbour has no weight.
        wanted = corners[:, None] + torch.stack([-moves, 0 * moves, moves], 1)[:, None]
        self._neighbours = torch.searchsorted(corners, wanted).clamp(max=len(corners) - 1)
        self._taps = (corners[self._neighbours] == wanted) * self._weights.new_tensor([0.25, 0.5, 0.25])
        # The volume under the Gaussian over that of one corner.
        self._gain = (4 * math.pi / 3) ** (dimensions / 2) * math.sqrt(dimensions + 1)

    def __call__(self, values: Tensor) -> Tensor:
        """float32 (points, channels) to the same. Differentiable."""
        filtered: Tensor = _Filter.apply(values, self, False)
        return filtered

    def _filter(self, values: Tensor, transposed: bool) -> Tensor:
        values = _gather(values.contiguous(), self._points, self._point_weights, self._starts)
        axes = range(len(self._neighbours))
        # With corners missing, the blurs do not commute, so the transpose takes them backwards.
        for axis in reversed(axes) if transposed else axes:
            values = _gather(values, self._neighbours[axis], self._taps[axis])
        return _gather(self._gain * values, self._corners, self._weights)


def bilateral_features(colours: Tensor, reach: float, tolerance: float) -> Tensor:
    """(h * w, 5) for RGB (h, w, 3). The deviations are `reach` pixels and `tolerance` levels of colour."""
    places = torch.cartesian_prod(*(torch.arange(side, device=colours.device) for side in colours.shape[:2]))
    return torch.cat([places / reach, colours.flatten(0, 1) / tolerance], 1)


class _Filter(torch.autograd.Function):
    """The gradient of a linear filter is its transpose, which needs nothing kept."""

    @staticmethod
    def forward(context: Any, values: Tensor, lattice: Lattice, transposed: bool) -> Tensor:
        context.transpose = lattice, not transposed
        return lattice._filter(values.detach(), transposed)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Filter.apply(gradient, *context.transpose), None, None


def _gather(values: Tensor, rows: Tensor, weights: Tensor, starts: Tensor | None = None) -> Tensor:
    """Weighted sums of rows of `values`: one for each row of `rows`, or for each run that `starts` marks."""
    return functional.embedding_bag(rows, values, starts, mode="sum", per_sample_weights=weights)


def _enclose(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The codes and barycentric weights (points, d + 1) of the corners of each point's simplex.

    A code packs a corner's coordinates into an int64. The last result is what a move along each of the d + 1
    axes adds to a code.
    """
    sides, device = features.shape[1] + 1, features.device
    axis = torch.arange(sides, device=device)
    # An orthonormal basis of the plane whose coordinates add up to zero.
    row, column = axis[:, None], axis[1:]
    basis = ((row < column).float() - column * (row == column)) / (column * (column + 1)).sqrt()
    # Spreading, blurring and reading back together have a variance of 2/3 in these units.
    lifted = math.sqrt(2 / 3) * basis @ (features - features[0]).T

    # Round to the nearest point of the plane with whole coordinates, and rank what is left over.
    base = lifted.round()
    rest = lifted - base
    ranks = base.sum(0).to(torch.int16).repeat(sides, 1)
    for index in range(1, sides):
        larger = rest[:index] < rest[index]
        ranks[:index] += larger
        ranks[index] += index - larger.sum(0, dtype=torch.int16)
    base += (ranks < 0).float() - (ranks >= sides).float()
    rising = sides - 1 - ranks.long() % sides
    rest = torch.empty_like(rest).scatter_(0, rising, lifted - base)
    weights = torch.cat([1 + rest[:1] - rest[-1:], rest.diff(dim=0)])

    # The last coordinate follows from the others. The margin is for corners and their neighbours.
    spans = [sides * (int(span) + 5) for span in (base.amax(1) - base.amin(1))[:-1].tolist()]
    if math.prod(spans) >= 2**62:
        raise ValueError("The features span too many deviations to filter. Use fewer, or wider deviations.")
    strides = torch.tensor([math.prod(spans[:index]) for index in range(sides - 1)] + [0], device=device)
    moves = strides.sum() - sides * strides
    path = torch.empty_like(rising).scatter_(0, rising, moves[:, None].expand_as(rising))
    origin = (sides * strides[:, None] * base.long()).sum(0, keepdim=True)
    codes = torch.cat([origin, path[:-1]]).cumsum(0)
    return codes.T.contiguous(), weights.T.contiguous(), moves
