"""Losses that need no labels: pixels that look alike should have one class (Tang et al., 2018).

Each takes `probabilities`, float (classes, h, w), and `colours`, float RGB (h, w, 3) from 0 to 255, and adds
up the classes' cuts S' W (1 - S) for some affinity W between pixels. One class everywhere costs nothing.
"""

from torch import Tensor
from torch.nn import functional

from twoclicks_core.recipes import Regulariser
from twoclicks_worker.vision.filtering import Lattice, bilateral_features

SIDE = 98
"""The long side of the grid that a picture is sampled on, so that weights and cost do not follow its size."""
TOLERANCE = 15.0
"""A standard deviation of colour, in levels of 255."""
REACH = 0.2
"""A standard deviation of distance, as a share of the long side."""
MIN_VOLUME = 0.02
"""Added to each class's share of the affinity, or the normalized cut would pay to invent absent classes."""
POTTS_WEIGHT = 1.0
DENSE_WEIGHTS: dict[Regulariser, tuple[float, float]] = {
    "dense-crf": (1.0, 0.0),
    "normalized-cut": (0.0, 0.15),
    "kernel-cut": (0.7, 0.05),
}
"""Of the DenseCRF loss and of the normalized cut."""


def penalty(regulariser: Regulariser, probabilities: Tensor, colours: Tensor) -> Tensor:
    """The weighted loss to add to a mean cross-entropy, for a picture of any size."""
    shape = [max(2, round(side * SIDE / max(colours.shape[:2]))) for side in colours.shape[:2]]
    # Sampled, not averaged: a mean would make up colours and doubt along every outline.
    probabilities, colours = (
        functional.interpolate(maps[None], shape, mode="nearest-exact")[0]
        for maps in (probabilities, colours.permute(2, 0, 1))
    )
    colours = colours.permute(1, 2, 0)
    if regulariser == "potts":
        return POTTS_WEIGHT * potts(probabilities, colours)
    crf_weight, cut_weight = DENSE_WEIGHTS[regulariser]
    crf, cut = dense_losses(probabilities, colours)
    return crf_weight * crf + cut_weight * cut


def potts(probabilities: Tensor, colours: Tensor) -> Tensor:
    """The cut between 4-neighbours, over their number.

    The other usual form, |S_p - S_q|^2, is lowered by blurring an outline, and trains worse than no loss.
    """
    down = (probabilities[:, 1:] * probabilities[:, :-1]).sum(0)
    across = (probabilities[..., 1:] * probabilities[..., :-1]).sum(0)
    vertical, horizontal = (
        ((colours.diff(dim=axis).square().sum(2) / (-2 * TOLERANCE**2)).exp() * (1 - agreement)).sum()
        for axis, agreement in enumerate((down, across))
    )
    return (vertical + horizontal) / (down.numel() + across.numel())


def dense_losses(probabilities: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
    """The DenseCRF loss and the normalized cut, which share one pass of a bilateral filter W.

    The first divides each class's cut by all the affinity, 1' W 1, and the second by the class's own, S' W 1.
    """
    lattice = Lattice(bilateral_features(colours, REACH * max(colours.shape[:2]), TOLERANCE))
    shares = probabilities.flatten(1).T
    near = lattice(shares)
    # The probabilities add up to one, so the classes' results add up to W 1.
    degrees = near.detach().sum(1, keepdim=True)
    cuts = (shares * (degrees - near)).sum(0) / degrees.sum()
    volumes = (shares * degrees).sum(0) / degrees.sum()
    return cuts.sum(), (cuts / (volumes + MIN_VOLUME)).sum()
