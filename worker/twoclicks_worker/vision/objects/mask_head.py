"""From a box to its object's mask, by hypercolumns and a grid of classifiers (Hariharan et al.)."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from twoclicks_worker.vision.objects.frames import SIDE, Pyramid, within
from twoclicks_worker.vision.objects.layers import Residual, normalise
from twoclicks_worker.vision.objects.overlaps import Boxes
from twoclicks_worker.vision.objects.sight import Sight

GRID = 5
"""Classifiers across a frame."""
COARSE = SIDE // 2
CHANNELS, DEEP, SHALLOW = 32, 48, 8
LIKENESS = 32
"""The length of the vectors by which places are compared."""
DROPOUT = 0.1
BOXES_AT_ONCE, TOKENS_AT_ONCE = 32, 4096


@dataclass(frozen=True)
class Framed:
    """Some boxes, as the head sees them."""

    features: Tensor
    """(boxes, COARSE, COARSE, CHANNELS + LIKENESS): what `MaskHead.read` gave, sampled over each frame."""
    pixels: Tensor
    """uint8 (boxes, SIDE, SIDE, 3)"""
    inside: Tensor
    """(boxes, SIDE, SIDE): 1 on the image, and 0 beyond it."""
    classes: Tensor
    """From 0."""


class MaskHead(nn.Module):
    def __init__(self, classes: int, width: int, grid: int = GRID, *, top_only: bool = False) -> None:
        """`classes` counts no background, and `width` is that of a token. `top_only` reads no pixels."""
        super().__init__()
        self.top_only = top_only
        self.mean = nn.Buffer(torch.zeros(width))
        self.deviation = nn.Buffer(torch.ones(width))
        self.usual_quality = nn.Buffer(torch.tensor(1.0))
        """The expected IoU of a mask that leaves its score as it is."""
        self.stem = nn.Linear(width, CHANNELS + LIKENESS)
        self.of_class = nn.Parameter(torch.zeros(classes, 2 * CHANNELS + LIKENESS))
        self.shallow = nn.Conv2d(4, SHALLOW, 3, padding=1)
        self.from_first = nn.Conv2d(4, CHANNELS, 1)
        self.from_second = nn.Conv2d(5, CHANNELS, 1)
        # Each cell of the grid has its own bias for the hidden layers, and its own two classifiers.
        self.places = nn.Parameter(0.3 * torch.randn(1, CHANNELS, grid, grid))
        self.rough = nn.Parameter(torch.zeros(1, CHANNELS + 1, grid, grid))
        self.fine = nn.Parameter(torch.zeros(1, SHALLOW + 1, grid, grid))
        self.rough_output = nn.Conv2d(CHANNELS, 1, 1)
        self.fine_output = nn.Conv2d(SHALLOW, 1, 1)
        self.hidden = nn.ModuleDict(
            {
                "pixels": nn.Conv2d(SHALLOW, CHANNELS, 2, 2),
                "down": nn.Sequential(nn.Conv2d(CHANNELS, DEEP, 2, 2), Residual(DEEP), Residual(DEEP, 2)),
                "up": nn.Conv2d(DEEP, CHANNELS, 1),
                "last": Residual(CHANNELS),
                "to_pixels": nn.Conv2d(CHANNELS, SHALLOW, 1),
                "fine": nn.Conv2d(SHALLOW, SHALLOW, 3, padding=1),
            }
        )
        self.judge = nn.Sequential(nn.Linear(2 * CHANNELS + 8, 32), nn.GELU(), nn.Linear(32, 1))
        steps = (torch.arange(COARSE) + 0.5) * 2 / COARSE - 1
        places = torch.cartesian_prod(steps, steps)
        spread, rim = places.square().sum(1), places.abs().amax(1) > 0.85
        zones = torch.stack([(-16 * spread).exp(), (-3 * spread).exp(), rim.float()])
        self.zones = nn.Buffer(zones, persistent=False)
        """Weights of the places in a frame: its very centre, its middle, and its rim."""
        self.to(memory_format=torch.channels_last)

    def read(self, tokens: Tensor) -> Tensor:
        """(cells, width) to (cells, CHANNELS + LIKENESS). Convolving before resizing spares most work."""
        weight = self.stem.weight / self.deviation
        bias = self.stem.bias - weight @ self.mean
        parts = (part.to(bias.device).float() for part in tokens.split(TOKENS_AT_ONCE))
        return torch.cat([functional.linear(part, weight, bias) for part in parts])

    def forward(self, framed: Framed) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the masks (boxes, SIDE, SIDE), of rough ones half as wide, and of their IoUs (boxes,)."""
        hidden, inside = self.hidden, framed.inside[:, None]
        deep, likeness = framed.features.split([CHANNELS, LIKENESS], -1)
        gain, bias, typical = self.of_class[framed.classes].split([CHANNELS, CHANNELS, LIKENESS], 1)
        likeness = functional.normalize(likeness.flatten(1, 2), dim=-1)
        seen = functional.avg_pool2d(inside, 2).flatten(2)
        colours = _contrast(framed.pixels, framed.inside) * (not self.top_only)
        shallow = self.shallow(torch.cat([colours, framed.inside[..., None]], -1).permute(0, 3, 1, 2)).relu()

        # What looks like the box's own centre, and unlike its rim, tells it from a neighbour of its class.
        samples = functional.normalize((self.zones * seen) @ likeness, dim=-1)
        first = _maps(3 * likeness @ torch.cat([samples, typical[:, None]], 1).mT)
        deep = functional.dropout1d(deep.flatten(1, 2).mT, DROPOUT, self.training).mT
        maps = _maps(deep * (1 + gain[:, None]) + bias[:, None]) + _blend(self.places, COARSE)
        maps = maps + self.from_first(first) + hidden["pixels"](shallow)
        maps = maps + _doubled(hidden["up"](normalise(hidden["down"](normalise(maps)))))
        rough = _classify(normalise(maps), self.rough_output, self.rough)

        # The rough mask gives better samples of the figure and the ground, in colour too.
        figure = rough.detach().sigmoid().flatten(2)
        sides = functional.normalize(torch.cat([figure, 1 - figure], 1).square() * seen, 1, -1)
        coarse = functional.avg_pool2d(colours.permute(0, 3, 1, 2), 2).flatten(2).mT
        alike = 3 * likeness @ functional.normalize(sides @ likeness, dim=-1).mT
        apart = (coarse[:, :, None] - (sides @ coarse)[:, None]).square().sum(-1).log1p()
        second = _maps(torch.cat([alike, apart, 2 * figure.mT], -1))
        maps = normalise(hidden["last"](maps + self.from_second(second)))

        fine = (shallow + _doubled(hidden["to_pixels"](maps))).relu()
        fine = fine + hidden["fine"](fine).relu()
        logits = _classify(fine, self.fine_output, self.fine) + _doubled(rough)
        quality = self._judge(maps, logits.detach(), inside, torch.cat([first, second], 1).detach())
        return logits[:, 0], rough[:, 0], quality

    def _judge(self, maps: Tensor, logits: Tensor, inside: Tensor, cues: Tensor) -> Tensor:
        """From features of the box and of the region, and from how sure and how central the region is."""
        chances = logits.sigmoid() * inside
        region = functional.avg_pool2d(chances, 2).flatten(1)
        weights = functional.normalize(region, 1)[..., None]
        sureness = (chances * (chances > 0.5)).sum((2, 3)) / (
            chances.maximum((chances > 0.5) * 1).sum((2, 3)) + 1
        )
        shape = [
            4 * sureness - 3,
            region.mean(1, keepdim=True),
            region @ functional.normalize(self.zones, 1).T,
        ]
        pooled = (
            maps.mean((2, 3)),
            (maps.flatten(2) @ weights)[..., 0],
            (cues[:, 3:6].flatten(2) @ weights)[..., 0],
        )
        quality: Tensor = self.judge(torch.cat([*pooled, *shape], 1))[:, 0]
        return quality + sureness[:, 0].logit(0.02)


def frame_up(
    features: Tensor, grids: np.ndarray, frames: Boxes, pixels: np.ndarray, bounds: Boxes, classes: np.ndarray
) -> Framed:
    """`features` holds grids row by row. For each box, `grids` has its grid's start, columns and rows.

    `frames` are in the cells of those grids, and `bounds` is where the image lies in the samples of each.
    """
    steps = np.linspace(0, 1, 2 * COARSE + 1)[1::2, None]
    before, share = np.divmod(frames[:, None, :2] * (1 - steps) + frames[:, None, 2:] * steps - 0.5, 1)
    near = (before.astype(int)[..., None] + [0, 1]).clip(0, grids[:, None, 1:, None] - 1)
    shares = np.stack([1 - share, share], -1).astype(np.float32)
    rows = grids[:, :1, None] + near[:, :, 1] * grids[:, 1:2, None]
    cells = rows[:, :, None, :, None] + near[:, None, :, 0, None]
    weights = shares[:, :, None, 1, :, None] * shares[:, None, :, 0, None]
    centres = np.arange(SIDE)[:, None] + 0.5
    across, down = ((centres > bounds[:, None, :2]) & (centres < bounds[:, None, 2:])).transpose(2, 0, 1)

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(features.device)

    sampled = functional.embedding_bag(
        tensor(cells.reshape(-1, 4)), features, mode="sum", per_sample_weights=tensor(weights.reshape(-1, 4))
    )
    inside = tensor(down[:, :, None] & across[:, None]).float()
    return Framed(sampled.view(len(frames), COARSE, COARSE, -1), tensor(pixels), inside, tensor(classes))


@torch.inference_mode()
def predict_masks(
    head: MaskHead, sight: Sight, frames: Boxes, classes: np.ndarray
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For frames in pixels of the sight: logits (frames, SIDE, SIDE), and the IoU to expect of each mask."""
    rows, columns = sight.tokens.shape[:2]
    flat = sight.tokens.reshape(rows * columns, -1)
    starts = range(0, len(flat), TOKENS_AT_ONCE)
    features = torch.cat([head.read(torch.tensor(flat[start : start + TOKENS_AT_ONCE])) for start in starts])
    pyramid, image = Pyramid(sight.pixels), np.array([0.0, 0, *sight.size])
    logits, qualities = np.empty((len(frames), SIDE, SIDE), np.float32), np.empty(len(frames), np.float32)
    for start in range(0, len(frames), BOXES_AT_ONCE):
        some = slice(start, start + BOXES_AT_ONCE)
        pixels = np.stack([pyramid.crop(frame, (SIDE, SIDE)) for frame in frames[some]])
        grids, cells = (
            np.tile([0, columns, rows], (len(pixels), 1)),
            within(frames[some], image, (columns, rows)),
        )
        bounds = within(image, frames[some], (SIDE, SIDE))
        masks, _, quality = head(frame_up(features, grids, cells, pixels, bounds, classes[some]))
        logits[some], qualities[some] = masks.cpu().numpy(), quality.sigmoid().cpu().numpy()
    return logits, qualities


def _contrast(pixels: Tensor, inside: Tensor) -> Tensor:
    """Colours against the others in their frame, which exposure does not change."""
    colours = pixels.float().flatten(1, 2)
    colours = (colours - functional.normalize(inside.flatten(1), 1)[:, None] @ colours).view(pixels.shape)
    colours = colours * inside[..., None]
    return colours * (colours.square().mean((1, 2, 3), keepdim=True) + 9).rsqrt()


def _classify(maps: Tensor, shared: nn.Conv2d, grid: Tensor) -> Tensor:
    """Each place has its own blend of the grid's classifiers, which add to one that all share."""
    weights, bias = _blend(grid, maps.shape[2]).tensor_split([maps.shape[1]], 1)
    logits: Tensor = shared(maps) + (maps * weights).sum(1, keepdim=True) / 4 + 4 * bias
    return logits


def _blend(grid: Tensor, side: int) -> Tensor:
    return functional.interpolate(grid, (side, side), mode="bilinear")


def _doubled(maps: Tensor) -> Tensor:
    return _blend(maps, 2 * maps.shape[2])


def _maps(places: Tensor) -> Tensor:
    """(boxes, COARSE * COARSE, channels) to (boxes, channels, COARSE, COARSE)."""
    return places.reshape(len(places), COARSE, COARSE, -1).permute(0, 3, 1, 2)
