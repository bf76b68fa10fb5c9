"""The detector: a small U-Net over tokens proposes boxes, and a second stage looks at each of them.

Boxes are measured in cells. A cell is the patch of one token, and has ANCHORS x ANCHORS anchors.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from twoclicks_worker.vision.objects.boxes import sides
from twoclicks_worker.vision.objects.layers import Attention, Residual, Scan, normalise

ANCHORS = 2
DETAIL = 8
"""Pixels on the side of a cell, as the detector sees them."""
STRIDE = 4
"""Of the coarsest level. The sides of an input are multiples of it."""
CHANNELS, DEEP, FINE, SHALLOW = 64, 96, 32, 16
LIKENESS = 32
"""The length of the vectors by which cells are compared."""
ARROWS = 12
"""So many pairs of channels are directions in the image, which turn with it."""
DROPOUT = 0.15
SAMPLES = 6
"""The second stage samples a box this many times across, and once more beyond each side."""
SAMPLED, SAMPLED_SHALLOW, HIDDEN = 16, 6, 160


@dataclass(frozen=True)
class Inputs:
    tokens: Tensor
    """(batch, rows, columns, width)"""
    detail: Tensor
    """(batch, rows * DETAIL, columns * DETAIL, 3), as `local_contrast` gives it, less its middle."""
    inside: Tensor
    """(batch, rows, columns): 1 on the image, and 0 on padding."""
    turns: Tensor
    """(batch, 2, 2): how each image was mirrored. Its tokens were only moved, so they do not show it."""


@dataclass(frozen=True)
class Proposals:
    logits: Tensor
    """(batch, anchors), row by row: how well each box fits an object."""
    boxes: Tensor
    """(batch, anchors, 4)"""
    classes: Tensor
    """Logits (batch, rows, columns, classes) of the object that a cell's anchors propose."""
    semantic: Tensor
    """Logits (batch, rows, columns, 1 + classes) from each token alone, background first."""
    cells: Tensor
    """(anchors,): the number of each one's cell."""
    maps: tuple[Tensor, Tensor, Tensor]
    """What the second stage samples."""


class Detector(nn.Module):
    def __init__(self, classes: int, width: int) -> None:
        """`classes` counts no background, and `width` is that of a token."""
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(width))
        self.deviation = nn.Buffer(torch.ones(width))
        self.taught = nn.Buffer(torch.ones(classes, dtype=torch.bool))
        """A class that had no example is never given."""
        self.mirrors = nn.Buffer(torch.tensor(False))
        """Whether it learnt from mirror images."""
        self.reach = nn.Buffer(torch.tensor(16.0))
        """Of attention, in cells."""
        self.stem = nn.Linear(width, CHANNELS + LIKENESS + 1 + classes)
        self.present = nn.Parameter(0.3 * torch.randn(CHANNELS))
        self.from_classes = nn.Linear(1 + classes, CHANNELS, bias=False)
        self.from_likeness = nn.Conv2d(4, CHANNELS, 3, padding=1)
        self.shallow = nn.Sequential(
            nn.Conv2d(3, SHALLOW, 4, 2, 1), nn.ReLU(), nn.Conv2d(SHALLOW, SHALLOW, 3, padding=1), nn.ReLU()
        )
        self.scan = Scan(CHANNELS)
        self.hidden = nn.ModuleDict(
            {
                "pixels": nn.Conv2d(SHALLOW, FINE, 2, 2),
                "pixels_down": nn.Conv2d(FINE, CHANNELS, 2, 2),
                "first": Residual(CHANNELS),
                "down": nn.Sequential(nn.Conv2d(CHANNELS, DEEP, 2, 2), Residual(DEEP)),
                "bottom": nn.Sequential(nn.Conv2d(DEEP, DEEP, 2, 2), Residual(DEEP), Residual(DEEP, 2)),
                "attention": Attention(DEEP),
                "middle": Residual(DEEP),
                "up": nn.Conv2d(DEEP, CHANNELS, 1),
                "last": Residual(CHANNELS),
                "to_anchors": nn.Conv2d(CHANNELS, FINE, 1),
                "anchors": Residual(FINE),
                "box": nn.Sequential(
                    nn.Linear((SAMPLES + 2) ** 2 * (SAMPLED + SAMPLED_SHALLOW + 2), HIDDEN),
                    nn.GELU(),
                    nn.Linear(HIDDEN, HIDDEN),
                    nn.GELU(),
                ),
            }
        )
        self.cell_output = nn.Conv2d(CHANNELS, 5 * ANCHORS**2 + classes, 1)
        self.anchor_output = nn.Conv2d(FINE, 5, 1)
        self.box_output = nn.Linear(HIDDEN, 5 + classes)
        self.sampled = nn.Conv2d(FINE, SAMPLED, 1)
        self.sampled_shallow = nn.Conv2d(SHALLOW, SAMPLED_SHALLOW, 1)
        for output in self.cell_output, self.anchor_output, self.box_output:
            for weight in output.parameters():
                nn.init.zeros_(weight)
        self.to(memory_format=torch.channels_last)

    def forward(self, inputs: Inputs) -> Proposals:
        hidden, inside = self.hidden, inputs.inside[:, None]
        maps, likeness, semantic = self._read(inputs)
        shallow = self.shallow(inputs.detail.permute(0, 3, 1, 2))
        pixels = hidden["pixels"](shallow)
        maps = self.scan(hidden["first"](maps + hidden["pixels_down"](pixels)), inside)
        deep = hidden["down"](normalise(maps))
        deep = hidden["attention"](deep + _doubled(hidden["bottom"](normalise(deep))), self.reach / 2)
        maps = normalise(hidden["last"](maps + _doubled(hidden["up"](normalise(hidden["middle"](deep))))))
        fine = normalise(hidden["anchors"](pixels + _doubled(hidden["to_anchors"](maps))))

        coarse, classes = self.cell_output(maps).tensor_split([5 * ANCHORS**2], 1)
        outputs = (functional.pixel_shuffle(coarse, ANCHORS) + self.anchor_output(fine)).flatten(2).mT
        down, across = (torch.arange(side, device=fine.device) for side in fine.shape[2:])
        places = torch.cartesian_prod(down, across).flip(1)
        points, reaches = (places + 0.5) / ANCHORS, (outputs[..., 1:] + 0.5).clamp(max=5).exp() - 0.25
        return Proposals(
            outputs[..., 0] - 4,
            torch.cat([points - reaches[..., :2], points + reaches[..., 2:]], -1),
            (classes.permute(0, 2, 3, 1) + semantic[..., 1:]).masked_fill(~self.taught, -30),
            semantic,
            places[:, 1] // ANCHORS * maps.shape[3] + places[:, 0] // ANCHORS,
            (self.sampled(fine), self.sampled_shallow(shallow), torch.cat([likeness, inside], 1)),
        )

    def reconsider(self, proposals: Proposals, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For (batch, n, 4): better boxes, logits of how well those fit, and logits of their classes."""
        extents = sides(boxes).clamp(min=0.2)
        steps = (torch.arange(-1, SAMPLES + 1, device=boxes.device) + 0.5) / SAMPLES
        shares = torch.cartesian_prod(steps, steps).flip(1)
        size = boxes.new_tensor(proposals.classes.shape[2:0:-1])
        points = (boxes[..., None, :2] + extents[..., None, :] * shares) * 2 / size - 1
        fine, shallow, cells = (_sample(maps, points) for maps in proposals.maps)
        central = (1 - (2 * shares - 1).abs()).clamp(min=0).prod(1)
        likeness, inside = cells.tensor_split([LIKENESS], -1)
        alike = likeness @ functional.normalize(central @ likeness, dim=-1)[..., None]
        outputs = self.box_output(
            self.hidden["box"](torch.cat([fine, shallow, 3 * alike, inside], -1).flatten(2))
        )
        inner = points.unflatten(2, (SAMPLES + 2, -1))[:, :, 2:-2, 2:-2].flatten(2, 3)
        classes = _sample(proposals.classes.permute(0, 3, 1, 2), inner).mean(2) + outputs[..., 5:]
        moved = boxes + 0.25 * outputs[..., 1:5] * extents.repeat(1, 1, 2)
        return moved, outputs[..., 0], classes.masked_fill(~self.taught, -30)

    def _read(self, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor]:
        """The first maps, unit vectors (batch, LIKENESS, rows, columns), and `Proposals.semantic`."""
        # Standardising the weights costs far less than standardising the tokens.
        weight, inside = self.stem.weight / self.deviation, inputs.inside[..., None]
        read = functional.linear(inputs.tokens, weight, self.stem.bias - weight @ self.mean)
        arrows, plain, likeness, semantic = read.tensor_split([2 * ARROWS, CHANNELS, CHANNELS + LIKENESS], -1)
        arrows = (arrows.reshape(len(read), -1, 2) @ inputs.turns).view(arrows.shape)
        maps = functional.dropout(torch.cat([arrows, plain], -1), DROPOUT, self.training)
        maps = (maps + self.present + 3 * self.from_classes(semantic.softmax(-1))) * inside
        likeness = functional.normalize(likeness, dim=-1) * inside
        padded, (rows, columns) = functional.pad(likeness, (0, 0, 0, 2, 0, 2)), read.shape[1:3]
        alike = [
            (likeness * padded[:, down : down + rows, across : across + columns]).sum(-1)
            for down, across in ((0, 1), (1, 0), (0, 2), (2, 0))
        ]
        edges = self.from_likeness(3 * torch.stack(alike, -1).permute(0, 3, 1, 2) - 2)
        return maps.permute(0, 3, 1, 2) + edges, likeness.permute(0, 3, 1, 2), semantic


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")


def _sample(maps: Tensor, points: Tensor) -> Tensor:
    """(batch, boxes, points, channels), at points (batch, boxes, points, 2) from -1 to 1."""
    return functional.grid_sample(maps, points, align_corners=False).permute(0, 2, 3, 1)
