"""The detector's building blocks. Each adds to its input, which is (batch, channels, rows, columns)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 4
GATES = 4


def normalise(maps: Tensor) -> Tensor:
    return functional.layer_norm(maps.permute(0, 2, 3, 1), maps.shape[1:2]).permute(0, 3, 1, 2)


class Residual(nn.Module):
    def __init__(self, channels: int, dilation: int = 1) -> None:
        super().__init__()
        self.filters = nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation)
        self.output = nn.Conv2d(channels, channels, 1)
        nn.init.zeros_(self.output.weight)

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.output(functional.gelu(self.filters(normalise(maps))))
        return maps + change


class Attention(nn.Module):
    """Tells each place what it attends to, and also where that lies and how far it spreads."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.inputs = nn.Linear(channels, 3 * channels)
        self.output = nn.Linear(channels + 4 * HEADS, channels)
        nn.init.zeros_(self.output.weight)
        self.slopes = nn.Buffer(0.25 * 2.0 ** torch.arange(HEADS).view(-1, 1, 1), persistent=False)

    def forward(self, maps: Tensor, reach: Tensor) -> Tensor:
        """It sees no more than `reach` places away, so that a large window is like a training's crop."""
        batch, _, rows, columns = maps.shape
        inputs = self.inputs(normalise(maps).permute(0, 2, 3, 1))
        queries, keys, values = inputs.view(batch, rows * columns, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        places = torch.cartesian_prod(*(torch.arange(n, device=maps.device) / 4 for n in (rows, columns)))
        distances = torch.cdist(places, places)
        bias = -distances * self.slopes - 30 * (4 * distances > reach)
        weights = (queries @ keys.mT / queries.shape[-1] ** 0.5 + bias).softmax(-1)
        mean, square = (weights @ torch.cat([places, places**2], 1)).chunk(2, -1)
        spread = ((square - mean**2).clamp(min=0) + 0.01).sqrt()
        seen = torch.cat([weights @ values, mean - places, spread], -1).transpose(1, 2)
        change: Tensor = self.output(seen.reshape(batch, rows, columns, -1))
        return maps + change.permute(0, 3, 1, 2)


class Scan(nn.Module):
    """Tells each cell how far it can go, in each of the four directions, until a learnt gate stops it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gates = nn.Conv2d(channels, 2 * GATES, 3, padding=1)
        self.output = nn.Conv2d(4 * GATES, channels, 1)
        nn.init.constant_(self.gates.bias, 1.5)  # type: ignore[arg-type]

    def forward(self, maps: Tensor, inside: Tensor) -> Tensor:
        down, across = (functional.logsigmoid(self.gates(normalise(maps))) - 8 * (1 - inside)).chunk(2, 1)
        runs = []
        for gates, axis in (down, 2), (across, 3):
            runs += [_log_run(gates, axis), _log_run(gates.flip(axis), axis).flip(axis)]
        change: Tensor = self.output(torch.cat(runs, 1))
        return maps + change


def _log_run(gates: Tensor, axis: int) -> Tensor:
    """The logarithm of the expected run, given that of each cell's chance of being passed."""
    passed = gates.cumsum(axis)
    return passed + (-passed).logcumsumexp(axis)
