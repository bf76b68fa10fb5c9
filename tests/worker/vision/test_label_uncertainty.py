import numpy as np
import pytest
import torch

from twoclicks_core.errors import InputError
from twoclicks_worker.vision.fitting import fit_classifier
from twoclicks_worker.vision.head import TokenClassifier
from twoclicks_worker.vision.label_uncertainty import Spread, bootstrap, doubt, expected_scores, fit_uncertain
from twoclicks_worker.vision.samples import TokenSamples

WIDTH = 32
LOOKS = 2 * np.random.default_rng(0).normal(size=(4, WIDTH))
"""The tokens of far background, of two objects, and of the background in the corners of boxes."""
CORNER = 3


def samples(classes, labels, count):
    """`count` tokens of each look in `labels`, with the class that it gives them."""
    looks, known = (
        np.repeat(list(labels), count).astype(int),
        np.repeat(list(labels.values()), count).astype(int),
    )
    tokens = LOOKS[looks] + np.random.default_rng(count).normal(size=(len(looks), WIDTH))
    ones = np.ones(len(looks), np.float32)
    known = np.eye(classes, dtype=np.float32)[known]
    return TokenSamples(tokens.astype(np.float16), known, 0 * ones, known >= 0, ones)


def fit(exact, boxed):
    torch.manual_seed(0)
    classes = exact.known.shape[1]
    classifier, spread = TokenClassifier(classes, WIDTH), Spread(WIDTH, classes)
    list(fit_uncertain(classifier, spread, exact, boxed, 80, np.random.default_rng(0)))
    return predict(classifier), doubt(classifier, spread, torch.tensor(LOOKS))


def predict(classifier):
    return classifier(classifier.standardise(torch.tensor(LOOKS))).softmax(1)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_few_masks_teach_that_corners_are_background(classes):
    plain = {index: index for index in range(classes)}
    exact, boxed = samples(classes, plain | {CORNER: 0}, 40), samples(classes, plain | {CORNER: 1}, 200)
    probabilities, doubts = fit(exact, boxed)
    assert probabilities[CORNER, 0] > 0.8
    assert probabilities[1, 1] > 0.8
    assert doubts[CORNER, 1] > 0.9
    assert doubts[1, 1] < 0.1

    baseline = TokenClassifier(classes, WIDTH)
    list(fit_classifier(baseline, TokenSamples.join([exact, boxed]), 40, np.random.default_rng(0)))
    assert predict(baseline)[CORNER, 1] > 0.5


def test_a_class_with_no_mask_is_learnt_from_its_boxes():
    probabilities, doubts = fit(samples(3, {0: 0, 1: 1}, 40), samples(3, {0: 0, 1: 1, 2: 2}, 200))
    assert probabilities[2, 2] > 0.8
    assert not doubts[:, [0, 2]].any()


def test_masks_alone_are_enough_and_boxes_alone_are_refused():
    some, none = samples(3, {0: 0, 1: 1}, 40), samples(3, {}, 0)
    assert fit(some, none)[0][1, 1] > 0.8
    with pytest.raises(InputError, match="Draw masks"):
        fit(none, some)


def test_the_closed_form_and_the_draws_agree():
    torch.manual_seed(0)
    logits = torch.tensor([[0, -3, -99], [1, 2, -99], [0, 4, -99.0]])
    log_variance = torch.tensor([[-20, 2, 0], [-20, 4, 0], [-20, -3, 0.0]])
    drawn = expected_scores(logits, log_variance, torch.randn(20_000, 3, 3))[:, :2].exp()
    closed = expected_scores(logits[:, :2], log_variance[:, :2], torch.empty(0)).exp()
    assert torch.allclose(drawn, closed, atol=0.02)
    assert closed[0, 1] > 3 * logits[0].softmax(0)[1]


def test_only_doubted_shares_flip_and_to_the_likeliest_class():
    logits = torch.tensor([[0, 1, 2.0], [1, 2, 0], [2, 1, 0]])
    log_variance = torch.tensor([[0, 3, 0.0], [0, 3, 0], [3, -1, 3]])
    targets = bootstrap(logits, log_variance, torch.tensor([0, 0.5, 0]).expand(3, 3))
    assert torch.allclose(targets, 0.5 * torch.eye(3)[[2, 1, 1]], atol=1e-3)
