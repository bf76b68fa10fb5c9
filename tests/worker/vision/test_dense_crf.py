import numpy as np
import pytest
import torch

from twoclicks_worker.vision import dense_crf
from twoclicks_worker.vision.dense_crf import DenseCrf, refine


def disc_scene(side):
    """A red disc on grey, and a soft guess at it that lies too far to the right."""
    y, x = (np.indices((side, side)) + 0.5) / side
    truth = np.hypot(x - 0.5, y - 0.5) < 0.3
    pixels = np.where(truth[..., None], [200, 40, 40], [120, 120, 130])
    pixels = (pixels + np.random.default_rng(0).normal(0, 3, pixels.shape)).astype(np.uint8)
    guess = torch.tensor(20 * (0.3 - np.hypot(x - 0.56, y - 0.5))).float().sigmoid()
    return torch.from_numpy(truth), pixels, torch.stack([1 - guess, guess])


@pytest.mark.parametrize("side", [32, 200])
def test_a_misplaced_outline_moves_to_the_edge_at_any_size(side):
    truth, pixels, guess = disc_scene(side)
    refined = refine(guess, pixels)
    assert torch.allclose(refined.sum(0), torch.ones(side, side))
    assert (refined.argmax(0) != truth).sum() < 0.1 * (guess.argmax(0) != truth).sum()


def test_it_matches_mean_field_with_exact_kernels(monkeypatch):
    monkeypatch.setattr(dense_crf, "SPATIAL_REACH", 0.04)
    _, pixels, guess = disc_scene(32)
    places = torch.cartesian_prod(torch.arange(32.0), torch.arange(32.0)) / 32
    colours = torch.from_numpy(pixels).float().view(-1, 3)
    apart, unlike = torch.cdist(places, places) ** 2, torch.cdist(colours, colours) ** 2
    bilateral = apart / dense_crf.BILATERAL_REACH**2 + unlike / dense_crf.COLOUR_TOLERANCE**2
    kernel = dense_crf.BILATERAL_WEIGHT * (-bilateral / 2).softmax(1)
    kernel += dense_crf.SPATIAL_WEIGHT * (-apart / dense_crf.SPATIAL_REACH**2 / 2).softmax(1)
    beliefs = given = guess.flatten(1).T
    for _ in range(3):
        beliefs = (given.log() + kernel @ beliefs).softmax(1)
    error = (refine(guess, pixels, 3).flatten(1).T - beliefs).abs().mean()
    assert error < 0.02 * (given - beliefs).abs().mean()


def test_a_class_that_is_ruled_out_stays_out():
    _, pixels, guess = disc_scene(32)
    guess[:, 16, 16] = torch.tensor([1e-7, 0])
    guess[:, 0, 0] = 0
    refined = DenseCrf(pixels).refine(guess)
    assert refined[:, 16, 16].tolist() == [1, 0]
    assert refined[0, 0, 0] > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1)])
def test_thin_images(shape):
    guess = torch.tensor([0.3, 0.7]).view(2, 1, 1).expand(2, *shape)
    assert (refine(guess, np.zeros((*shape, 3), np.uint8))[1] > 0.9).all()


def test_probabilities_of_another_size_are_refused():
    with pytest.raises(ValueError, match="Resize"):
        refine(torch.ones(2, 4, 6), np.zeros((6, 4, 3), np.uint8))
