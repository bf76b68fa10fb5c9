import pytest
import torch

from twoclicks_worker.vision.filtering import Lattice, bilateral_features

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def exact(features):
    return (-0.5 * torch.cdist(features, features) ** 2).exp()


def cloud(dimensions, points=1500):
    """Features, and values that vary over about one deviation of them."""
    torch.manual_seed(dimensions)
    features = torch.rand(points, dimensions) * {1: 30, 2: 10, 3: 5, 5: 2.5}[dimensions] + 40
    return features, (features @ torch.randn(dimensions, 3) / dimensions**0.5).sin()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dimensions", [1, 2, 3, 5])
def test_means_and_their_gradients_match_the_exact_gaussian(dimensions, device):
    features, values = (tensor.to(device) for tensor in cloud(dimensions))
    values.requires_grad_()

    def mean_and_gradient(apply):
        mean = apply(values) / apply(values.new_ones(len(values), 1))
        return mean.detach(), torch.autograd.grad(mean.square().sum(), values)[0]

    found = mean_and_gradient(Lattice(features))

    def errors(width):
        wanted = mean_and_gradient(exact(features / width).matmul)
        return torch.stack([(a - b).norm() / b.norm() for a, b in zip(found, wanted, strict=True)])

    assert errors(1).max() < 0.1
    assert errors(1)[0] < min(errors(0.8)[0], errors(1.25)[0])


@pytest.mark.parametrize("dimensions", [1, 2, 3, 5])
def test_sums_are_of_the_exact_size(dimensions):
    features, _ = cloud(dimensions)
    ratio = Lattice(features)(torch.ones(len(features), 1))[:, 0] / exact(features).sum(1)
    assert 0.8 < ratio.median() < 1.05


def test_the_gradient_is_the_transpose_where_corners_are_missing():
    torch.manual_seed(0)
    lattice = Lattice(3 * torch.rand(40, 5))
    matrix = lattice(torch.eye(40))
    assert not torch.allclose(matrix, matrix.T, atol=1e-3)
    jacobian = torch.autograd.functional.jacobian(lambda v: lattice(v[:, None])[:, 0], torch.rand(40))
    assert torch.allclose(jacobian, matrix, atol=1e-5)


def test_nothing_crosses_a_strong_edge():
    colours = torch.zeros(20, 30, 3)
    colours[:, 15:] = 200
    right = (colours[..., :1] > 0).flatten(0, 1)
    filtered = Lattice(bilateral_features(colours, 10, 10))(right.float())
    assert filtered[~right].max() == 0
    assert filtered[right].min() > 10


def test_features_too_wide_to_pack_are_refused():
    with pytest.raises(ValueError, match="wider deviations"):
        Lattice(1e5 * torch.eye(5))
