from typing import get_args

import pytest
import torch

from twoclicks_core.recipes import Regulariser
from twoclicks_worker.vision.regularisers import MIN_VOLUME, REACH, TOLERANCE, dense_losses, penalty, potts

REGULARISERS = get_args(Regulariser)


def scene(side, shift=0.08):
    """Logits of three classes whose first two meet `shift` beside an edge, and the colours."""
    y, x = torch.meshgrid(*((torch.arange(n) + 0.5) / side for n in (side * 3 // 4, side)), indexing="ij")
    colours = torch.stack([60 + 80 * (x > 0.5), 100 + 60 * y, 100 + 20 * (9 * x).sin()], 2)
    return torch.stack([0 * x, 60 * (x - 0.5 - shift), 2 * y - 5]), colours


def exact(probabilities, colours):
    """Potts, DenseCRF and normalized cut from whole affinity matrices."""
    places = torch.cartesian_prod(*(torch.arange(float(side)) for side in colours.shape[:2]))
    apart = (places[:, None] - places).square().sum(2)
    alike = (torch.cdist(*[colours.flatten(0, 1)] * 2) ** 2 / (-2 * TOLERANCE**2)).exp()
    sparse, dense = alike * (apart == 1), alike * (apart / (-2 * (REACH * colours.shape[1]) ** 2)).exp()
    shares = probabilities.flatten(1)
    cuts = (shares @ dense * (1 - shares)).sum(1)
    return (
        (shares @ sparse * (1 - shares)).sum() / (apart == 1).sum(),
        cuts.sum() / dense.sum(),
        (cuts / (shares @ dense.sum(1) + MIN_VOLUME * dense.sum())).sum(),
    )


@pytest.mark.parametrize(("which", "tolerance"), [(0, 1e-3), (1, 0.12), (2, 0.12)])
def test_values_and_gradients_match_the_exact_losses(which, tolerance):
    logits, colours = scene(40)
    logits.requires_grad_()
    found = (potts(logits.softmax(0), colours), *dense_losses(logits.softmax(0), colours))[which]
    wanted = exact(logits.softmax(0), colours)[which]
    assert found.item() == pytest.approx(wanted.item(), rel=tolerance)
    (gradient,), (wanted_gradient,) = (torch.autograd.grad(loss, logits) for loss in (found, wanted))
    assert (gradient - wanted_gradient).norm() < tolerance * wanted_gradient.norm()


def cost(regulariser, side, shift=0.08):
    logits, colours = scene(side, shift)
    return penalty(regulariser, logits.softmax(0), colours).item()


@pytest.mark.parametrize("regulariser", REGULARISERS)
def test_the_size_of_the_picture_does_not_matter(regulariser):
    assert cost(regulariser, 120) == pytest.approx(cost(regulariser, 600), rel=0.05)


@pytest.mark.parametrize("regulariser", REGULARISERS)
def test_an_outline_is_cheapest_on_the_edge(regulariser):
    assert cost(regulariser, 120, 0) < min(cost(regulariser, 120, 0.08), cost(regulariser, 120, -0.08))


@pytest.mark.parametrize("regulariser", REGULARISERS)
def test_one_class_everywhere_costs_nothing(regulariser):
    probabilities = torch.tensor([0.0, 1, 0]).view(3, 1, 1).expand(3, 30, 40)
    assert penalty(regulariser, probabilities, scene(40)[1]).item() == pytest.approx(0, abs=1e-6)
