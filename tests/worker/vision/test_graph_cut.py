import numpy as np
import pytest

from twoclicks_worker.vision.graph_cut import grabcut, propose


def scene():
    """Two discs, of classes 2 and 5, on a noisy background."""
    y, x = np.indices((300, 400))
    truth = 2 * (np.hypot(x - 110, y - 150) < 80) + 5 * (np.hypot(x - 300, y - 120) < 60)
    palette = np.zeros((6, 3))
    palette[[0, 2, 5]] = [120, 120, 130], [200, 40, 40], [40, 60, 200]
    noise = np.random.default_rng(0).normal(0, 6, (300, 400, 3))
    return truth, (palette[truth] + noise).astype(np.uint8)


def test_a_box_gives_its_object():
    truth, pixels = scene()
    assert (grabcut(pixels, (25, 65, 195, 240)) == (truth[65:240, 25:195] == 2)).mean() > 0.97


def test_a_box_that_fills_the_image_gives_its_object():
    truth, pixels = scene()
    assert (grabcut(pixels[60:240, 20:200], (0, 0, 180, 180)) == (truth[60:240, 20:200] == 2)).mean() > 0.97


@pytest.mark.parametrize("box", [(5, 0, 6, 300), (0, 299, 400, 300), (399, 0, 400, 1), (220, 220, 280, 280)])
def test_a_box_with_nothing_to_cut_is_filled(box):
    mask = grabcut(scene()[1], box)
    assert mask.shape == (box[3] - box[1], box[2] - box[0])
    assert mask.all()


@pytest.mark.parametrize("side", [1, 4, 5, 50])
def test_a_plain_image_still_gives_a_mask(side):
    assert grabcut(np.zeros((side, side, 3), np.uint8), (0, 0, side, side)).any()


def test_a_cut_does_not_depend_on_those_before_it():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 6, 3), np.uint8).repeat(10, 0).repeat(10, 1)
    first = grabcut(pixels, (8, 8, 52, 52))
    assert all((grabcut(pixels, (8, 8, 52, 52)) == first).all() for _ in range(3))


def test_thin_strokes_spread_over_their_regions():
    truth, pixels = scene()
    seeds = np.full(truth.shape, -1, np.int16)
    seeds[151, 60:160], seeds[90:150, 301], seeds[271, 20:380], seeds[20:280, 215] = 2, 5, 0, 0
    seeds[10, 20:380] = 0
    proposal = propose(pixels, seeds)
    assert proposal.dtype == np.int16
    assert (proposal == truth).mean() > 0.98


def test_seeds_keep_their_class_even_side_by_side():
    seeds = np.full((300, 400), -1, np.int16)
    seeds[0, :3] = 1, 3, 4
    proposal = propose(scene()[1], seeds)
    assert proposal[0, :3].tolist() == [1, 3, 4]
    assert np.unique(proposal).tolist() == [1, 3, 4]


def test_one_class_is_not_spread_over_the_image():
    seeds = np.full((300, 400), -1, np.int16)
    seeds[151, 60:160] = 2
    assert (propose(scene()[1], seeds) == seeds).all()
