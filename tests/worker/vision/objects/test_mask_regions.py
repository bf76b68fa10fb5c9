import cv2
import numpy as np
import pytest

from twoclicks_worker.vision.objects.frames import SIDE, Pyramid, widened
from twoclicks_worker.vision.objects.mask_drawing import draw_mask
from twoclicks_worker.vision.objects.regions import settle


def disc(x, y, radius):
    """Its frame, and logits that fall to 0 on its outline."""
    frame = widened(np.array([x - radius, y - radius, x + radius, y + radius], float))
    across, down = np.linspace(frame[:2], frame[2:], 2 * SIDE + 1)[1::2].T
    return frame, (10 - 10 * np.hypot(across - x, down[:, None] - y) / radius).astype(np.float32)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def settled(discs, classes, scores):
    frames, logits = map(np.array, zip(*discs, strict=True))
    logits, scores = settle(logits, frames, np.array(classes), np.array(scores), sure=0.3)
    masks = [draw_mask(*one, (200, 100), None).to_array() for one in zip(logits, frames, strict=True)]
    return masks, scores.tolist()


@pytest.mark.parametrize(("x", "y", "radius"), [(40, 30, 4), (300, 200, 150), (10, 390, 60)])
def test_a_mask_lands_where_its_logits_say(x, y, radius):
    frame, logits = disc(x, y, radius)
    rows, columns = np.mgrid[:400, :600] + 0.5
    mask = draw_mask(logits, frame, (600, 400), None)
    assert overlap(mask.to_array(), np.hypot(columns - x, rows - y) <= radius) > 0.99


def test_a_mask_on_a_huge_image_holds_only_its_object():
    frame, logits = disc(70_000, 50_000, 20)
    mask = draw_mask(logits, frame, (100_000, 100_000), None)
    assert mask.box == (69_980, 49_980, 70_020, 50_020)


@pytest.mark.parametrize(("rows", "bottom"), [(2, 10), (12, 32)])
def test_a_speck_is_dropped_but_a_second_piece_stays(rows, bottom):
    logits = np.full((SIDE, SIDE), -5, np.float32)
    logits[:10] = logits[-rows:, :8] = 5
    assert draw_mask(logits, np.array([0.0, 0, SIDE, SIDE]), (50, 50), None).box == (0, 0, SIDE, bottom)


def test_an_outline_follows_detail_that_is_finer_than_its_logits():
    rows, columns = np.mgrid[:400, :400] - 199.5
    cog = np.hypot(columns, rows) < 150 + 6 * np.sign(np.sin(30 * np.arctan2(rows, columns)))
    image = np.where(cog[..., None], (200, 60, 40), (40, 90, 60)).astype(np.uint8)
    frame, logits = disc(200, 200, 150)
    plain, guided = (draw_mask(logits, frame, (400, 400), guide) for guide in (None, Pyramid(image)))
    assert (guided.to_array() != cog).sum() < (plain.to_array() != cog).sum() / 3


def test_a_large_frame_is_averaged_and_stays_in_place():
    image = cv2.resize(np.array([[0, 1]], np.uint8), (1000, 600), interpolation=cv2.INTER_NEAREST)
    image[::2] *= 200
    crop = Pyramid(image, (100, 0, 1100, 600)).crop(np.array([280.0, 0, 920, 600]), (32, 32))
    assert crop[:, :15].max() == 0
    assert np.abs(crop[:, 17:] - 100.0).max() <= 2


def test_a_repeat_is_dropped_and_a_piece_doubted_only_within_a_class():
    discs = [disc(52, 50, 20), disc(50, 50, 20), disc(50, 50, 20), disc(50, 50, 8), disc(150, 50, 20)]
    assert settled(discs, [1, 1, 2, 1, 1], [0.2, 0.9, 0.5, 0.1, 0.5])[1] == pytest.approx(
        [0, 0.9, 0.5, 0.03, 0.5]
    )


def test_neighbours_share_out_their_pixels_but_yield_none_to_a_weak_one():
    discs = [disc(50, 50, 20), disc(80, 50, 20)]
    (left, right), _ = settled(discs, [1, 1], [0.8, 0.8])
    assert (left.any(0).nonzero()[0].max(), right.any(0).nonzero()[0].min()) == (64, 65)
    (left, _), _ = settled(discs, [1, 1], [0.8, 0.05])
    assert left.any(0).nonzero()[0].max() == 69
