"""The trained part of a model: a classifier of DINOv2 tokens, and a refiner that takes it down to pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from twoclicks_worker.vision.geometry import PATCH

HIDDEN = 256
CONTEXT = 16
SHALLOW = 16
HALO = 2
"""A pixel draws on the cells up to this far from its own. A cell is the patch of one token."""


class TokenClassifier(nn.Module):
    """float (..., width) to (..., classes) logits."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(width))
        self.deviation = nn.Buffer(torch.ones(width))
        self.taught = nn.Buffer(torch.ones(classes, dtype=torch.bool))
        """A class that had no example is never given."""
        self.hidden = nn.Linear(width, HIDDEN)
        self.output = nn.Linear(HIDDEN, classes)

    def standardise(self, tokens: Tensor) -> Tensor:
        return (tokens.float() - self.mean) / self.deviation

    def forward(self, standardised: Tensor) -> Tensor:
        logits: Tensor = self.output(functional.gelu(self.hidden(standardised)))
        return logits.masked_fill(~self.taught, -15)

    def classify_tile(self, tokens: Tensor, kept: Tensor | float = 1) -> Tensor:
        """Log-probabilities (n, classes) of one tile's tokens, each drawn towards those that look like it."""
        logits: Tensor = self(self.standardise(tokens) * kept)
        directions = functional.normalize(tokens.float())
        shared: Tensor = (10 * directions @ directions.T).softmax(1) @ logits
        return ((logits + shared) / 2).log_softmax(1)


class Refiner(nn.Module):
    """Each pixel takes the scores of nearby cells of its own colour; its hypercolumn then corrects them.

    Untrained, it is a joint bilateral upsampler, which is what the live model uses.
    """

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.context = nn.Linear(width, CONTEXT)
        self.class_context = nn.Linear(classes, CONTEXT, bias=False)
        self.shallow = nn.Sequential(
            nn.Conv2d(6, SHALLOW, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(SHALLOW, SHALLOW, 3, padding=2, dilation=2),
        )
        self.mix = nn.Linear(SHALLOW, SHALLOW)
        self.output = nn.Linear(SHALLOW, classes)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        # Logarithms of: the noise of each colour axis, the weight of colour, of plain cells, of distance, and
        # of the cells' scores.
        self.noise = nn.Parameter(torch.tensor([0.004, 0.0005, 0.0005]).log())
        self.weights = nn.Parameter(torch.tensor([0.4, 0.3, 0.9, 1.3]).log())
        # Rows give brightness, red against blue, and green against both, which vary apart in photos.
        axes = torch.tensor([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 4, 1 / 2, -1 / 4]]) / 255
        self.axes = nn.Buffer(axes, persistent=False)
        pixel, cell = (torch.arange(PATCH) + 0.5) / PATCH - 0.5, torch.arange(-HALO, HALO + 1.0)
        distances = torch.cdist(torch.cartesian_prod(cell, cell), torch.cartesian_prod(pixel, pixel)) ** 2
        self.distances = nn.Buffer(distances, persistent=False)

    def describe(self, standardised: Tensor, scores: Tensor) -> Tensor:
        """What the pixels are told about a token beside its class scores: (..., CONTEXT)."""
        context: Tensor = 0.1 * self.context(standardised) + self.class_context(scores.exp())
        return context

    def forward(self, pixels: Tensor, scores: Tensor, context: Tensor, classes: Tensor | slice) -> Tensor:
        """Logits (batch, chosen classes, h, w) for all of a window but its outer HALO cells.

        `pixels` is uint8 (batch, rows * PATCH, columns * PATCH, 3); `scores` (batch, rows, columns, classes)
        and `context` (batch, rows, columns, CONTEXT) describe its cells.
        """
        colour = (pixels.float() @ self.axes.T).permute(0, 3, 1, 2)
        mean, square = functional.avg_pool2d(colour, PATCH), functional.avg_pool2d(colour**2, PATCH)
        colour_weight, plain_weight, distance_weight, score_weight = self.weights.exp()

        # The log-likelihood of a colour under a cell's Gaussian is a dot product with [x^2, x, 1].
        variance = (square - mean**2).clamp(min=0) + self.noise.exp().view(3, 1, 1)
        precision = colour_weight / variance
        offset = -(precision * mean**2 + plain_weight * variance.log()).sum(1, keepdim=True)
        keys = _neighbours(torch.cat([-precision, 2 * precision * mean], 1).permute(0, 2, 3, 1))
        margin = HALO * PATCH
        inner = _by_cell(colour[..., margin:-margin, margin:-margin])
        bias = _neighbours(offset.permute(0, 2, 3, 1)) - distance_weight * self.distances
        attention = torch.baddbmm(bias, keys, torch.cat([inner**2, inner], 1)).softmax(1)

        values = _neighbours(torch.cat([score_weight * scores[..., classes], context], -1))
        borrowed, pixel_context = (values.mT @ attention).split([values.shape[2] - CONTEXT, CONTEXT], 1)
        hidden = (_by_cell(self._shallow(colour, mean, square)) + pixel_context).relu()
        hidden = (self.mix.weight @ hidden + self.mix.bias[:, None]).relu()
        logits: Tensor = borrowed + self.output.weight[classes] @ hidden + self.output.bias[classes, None]

        batch, rows, columns = len(scores), scores.shape[1] - 2 * HALO, scores.shape[2] - 2 * HALO
        logits = logits.view(batch, rows, columns, -1, PATCH, PATCH).permute(0, 3, 1, 4, 2, 5)
        return logits.reshape(batch, -1, rows * PATCH, columns * PATCH)

    def _shallow(self, colour: Tensor, mean: Tensor, square: Tensor) -> Tensor:
        """Features of the inner pixels, from colour and from contrast, which exposure does not change."""
        mean, square = functional.avg_pool2d(mean, 3, 1), functional.avg_pool2d(square, 3, 1)
        gain = (square - mean**2).sum(1, keepdim=True).add(1e-4).rsqrt()
        local = functional.interpolate(torch.cat([mean, gain], 1), scale_factor=PATCH, mode="bilinear")
        reach = 3  # of the convolutions
        cut = (HALO - 1) * PATCH - reach
        local = local[..., cut:-cut, cut:-cut]
        colour = colour[..., PATCH + cut : -PATCH - cut, PATCH + cut : -PATCH - cut]
        inputs = torch.cat([3 * colour, (colour - local[:, :3]) * local[:, 3:]], 1)
        features: Tensor = self.shallow(inputs.contiguous(memory_format=torch.channels_last))
        return features[..., reach:-reach, reach:-reach]


class Head(nn.Module):
    def __init__(self, classes: int, width: int) -> None:
        """`classes` counts the background, and `width` is that of a token."""
        super().__init__()
        self.classifier = TokenClassifier(classes, width)
        self.refiner = Refiner(classes, width)

    @property
    def device(self) -> torch.device:
        return self.classifier.mean.device


def _neighbours(cells: Tensor) -> Tensor:
    """(batch, rows, columns, channels) to (inner cells, neighbours, channels)."""
    side = 2 * HALO + 1
    windows = cells.unfold(1, side, 1).unfold(2, side, 1).permute(0, 1, 2, 4, 5, 3)
    return windows.reshape(-1, side**2, cells.shape[3])


def _by_cell(image: Tensor) -> Tensor:
    """(batch, channels, h, w) to (cells, channels, pixels of a cell)."""
    cells: Tensor = image.unflatten(3, (-1, PATCH)).unflatten(2, (-1, PATCH)).permute(0, 2, 4, 1, 3, 5)
    return cells.reshape(-1, image.shape[1], PATCH**2)
