import copy

import numpy as np
import pytest
import torch

from twoclicks_worker.vision.evidence import Evidence
from twoclicks_worker.vision.fitting import fit_classifier
from twoclicks_worker.vision.geometry import PATCH
from twoclicks_worker.vision.head import Head
from twoclicks_worker.vision.inference import describe_cells, label_pixels
from twoclicks_worker.vision.regularised_fitting import fit_regularised
from twoclicks_worker.vision.samples import Tile, TokenSamples

WIDTH, ROWS, COLUMNS = 24, 3, 10
SIZE = COLUMNS * PATCH, ROWS * PATCH
SETS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1]], bool)
TRUTH = np.broadcast_to(np.arange(SIZE[0]) < 3 * PATCH, SIZE[::-1])


def tile(random):
    """An object on the left, and a stroke at each end. Tokens change evenly, which hides the edge."""
    tokens = np.tile(np.linspace(-2, 2, COLUMNS), ROWS)[:, None] + random.normal(
        0, 0.2, (ROWS * COLUMNS, WIDTH)
    )
    states = np.full(TRUTH.shape, 4, np.int16)
    states[:, 5], states[:, -5] = 1, 0
    pixels = np.where(TRUTH[..., None], np.uint8([200, 40, 40]), np.uint8([120, 120, 130]))
    return Tile(tokens.astype(np.float16), Evidence(states, SETS), pixels)


@pytest.fixture(scope="module")
def fitted():
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    head, tiles = Head(3, WIDTH), [tile(random) for _ in range(4)]
    samples = TokenSamples.join([TokenSamples.draw(each, 100, random) for each in tiles])
    list(fit_classifier(head.classifier, samples, 30, random))
    return head, tiles


def test_the_regulariser_finds_an_edge_that_strokes_do_not_show(fitted):
    def wrong(regulariser):
        head, random = copy.deepcopy(fitted[0]), np.random.default_rng(0)
        assert len(list(fit_regularised(head, fitted[1], regulariser, 40, random))) == 40
        new = tile(random)
        cells = describe_cells(head, [new.tokens], [(0, 0, *SIZE)])
        return (label_pixels(head, cells, new.pixels, SIZE, lambda: new.pixels) != TRUTH).mean()

    assert wrong(None) > 0.1
    assert wrong("kernel-cut") < 0.02


@pytest.mark.parametrize("state", [2, 3, 4], ids=["an untaught class", "one of two classes", "no label"])
def test_odd_tiles_leave_the_head_finite(fitted, state):
    head, usual = copy.deepcopy(fitted[0]), fitted[1][0]
    odd = Tile(usual.tokens, Evidence(np.full(TRUTH.shape, state, np.int16), SETS), usual.pixels)
    losses = list(fit_regularised(head, [usual, odd], "potts", 4, np.random.default_rng(0)))
    assert np.isfinite(losses).all()
    assert all(parameter.isfinite().all() for parameter in head.parameters())
