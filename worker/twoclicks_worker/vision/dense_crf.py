"""Mean-field inference in a fully connected CRF (Krähenbühl and Koltun, 2011)."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from twoclicks_worker.vision.filtering import Lattice, bilateral_features

BILATERAL_WEIGHT = 4.0
BILATERAL_REACH = 0.1
"""A standard deviation, as a share of the image's long side."""
COLOUR_TOLERANCE = 8.0
"""A standard deviation, in levels of 255."""
SPATIAL_WEIGHT = 2.0
SPATIAL_REACH = 0.004
FLOOR = 1e-5
"""The least probability that a pixel starts with, unless it is given none at all."""


class DenseCrf:
    """The kernels of one image, which take longer to build than to use. Needs about 0.5 kB a pixel.

    A pixel hears the weighted mean of the others, not their sum, so the weights suit any size of image.
    """

    def __init__(self, pixels: NDArray[np.uint8], device: torch.device | str = "cpu") -> None:
        """`pixels` is RGB (h, w, 3)."""
        colours = torch.from_numpy(pixels.astype(np.float32)).to(device)
        self._shape = height, width = colours.shape[:2]
        side = max(height, width)
        self._lattice = Lattice(bilateral_features(colours, BILATERAL_REACH * side, COLOUR_TOLERANCE))
        radius = math.ceil(2.5 * SPATIAL_REACH * side)
        self._taps = (
            -0.5 * (torch.arange(-radius, radius + 1, device=device) / SPATIAL_REACH / side) ** 2
        ).exp()
        ones = colours.new_ones(height * width, 1)
        self._bilateral_gain = BILATERAL_WEIGHT / self._lattice(ones)
        self._spatial_gain = SPATIAL_WEIGHT / self._blur(ones)

    @torch.no_grad()
    def refine(self, probabilities: Tensor, iterations: int = 5) -> Tensor:
        """Probabilities (classes, h, w) to the same, without gradient. A zero rules a class out there."""
        if probabilities.shape[1:] != self._shape:
            raise ValueError(
                f"The probabilities are {tuple(probabilities.shape[1:])} and the image {tuple(self._shape)}. "
                "Resize one to the other."
            )
        given = probabilities.flatten(1).float()
        unary = given.clamp(min=FLOOR).log().masked_fill((given == 0) & (given > 0).any(0), -math.inf)
        # Classes come first for softmax, which is several times slower along a short last axis.
        beliefs = unary.softmax(0)
        for _ in range(iterations):
            values = beliefs.T.contiguous()
            heard = self._bilateral_gain * self._lattice(values) + self._spatial_gain * self._blur(values)
            beliefs = (unary + heard.T).softmax(0)
        return beliefs.view(probabilities.shape)

    def _blur(self, values: Tensor) -> Tensor:
        """The spatial kernel on (h * w, channels)."""
        channels = values.shape[1]
        image = values.view(1, *self._shape, channels).permute(0, 3, 1, 2)
        across = self._taps.repeat(channels, 1, 1, 1)
        for taps in across, across.mT:
            image = functional.conv2d(image, taps, padding="same", groups=channels)
        return image.permute(0, 2, 3, 1).reshape(-1, channels)


def refine(probabilities: Tensor, pixels: NDArray[np.uint8], iterations: int = 5) -> Tensor:
    """Probabilities (classes, h, w) drawn to the edges of RGB `pixels` (h, w, 3)."""
    return DenseCrf(pixels, probabilities.device).refine(probabilities, iterations)
