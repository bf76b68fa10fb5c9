"""Pseudo-labels never contradict what a person drew or promised."""

import numpy as np
import pytest

from tests.support.datasets import class_map, close_up
from twoclicks_core.examples import Example, share_out
from twoclicks_core.labels import Box, DoneRegion, Labels, Scribble
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.samples import CLASSES
from twoclicks_worker.pipeline.pseudo_labels import pseudo_label
from twoclicks_worker.vision.evidence import UNPAINTED, resize_strokes
from twoclicks_worker.vision.progress import Progress

BANANA, PEAR, APPLE = (CLASSES.index(name) + 1 for name in ("banana", "pear", "apple"))


@pytest.fixture
def make(encoders, tmp_path):
    def make(*labelled):
        examples = []
        for number, (sample, labels) in enumerate(labelled):
            sample.image.save(path := tmp_path / f"{number}.png")
            examples.append(Example(path.name, path, sample.image.size, labels))
        made = pseudo_label(encoders, examples, dict(enumerate(CLASSES, 1)), choose_recipe(), Progress())
        return [label for _, label in made]

    return make


def dot(class_id, x, y):
    return Scribble(class_id=class_id, points=[(x, y)], radius=4)


def test_a_crowd_s_box_gets_no_mask_and_is_unsure(make):
    [label] = make(
        (close_up(0, 1), Labels(boxes=[Box(class_id=PEAR, box=(0, 0, 30, 20), crowd=True)], done=True))
    )
    assert (label.indices.any(), label.unsure.sum(), label.unsure[:20, :30].all()) == (False, 600, True)


def test_strokes_correct_a_box_and_an_image_that_is_not_done_is_unsure(make):
    pear = close_up(0, 1)
    boxes = [Box(class_id=PEAR, box=pear.objects[0][1])]
    corrected, unfinished = make(
        (pear, Labels(boxes=boxes, scribbles=[dot(None, 160, 120), dot(PEAR, 9, 9)], done=True)),
        (pear, Labels(boxes=boxes)),
    )
    assert (corrected.indices[120, 160], corrected.indices[9, 9]) == (0, PEAR)
    assert corrected.instances[120, 160] == 0
    assert not corrected.unsure.any()
    assert (unfinished.indices[120, 160], unfinished.unsure[120, 160], unfinished.unsure[9, 9]) == (
        PEAR,
        0,
        1,
    )
    assert unfinished.easiness < corrected.easiness


def test_a_done_area_with_no_object_stays_background(make):
    pear, strokes = close_up(0, 1), [dot(PEAR, 160, 120), dot(None, 9, 9)]
    free, promised = make(
        (pear, Labels(scribbles=strokes)),
        (pear, Labels(scribbles=strokes, done_regions=[DoneRegion(box=(0, 170, 320, 240))])),
    )
    assert free.indices[170:].any()
    assert not promised.indices[170:].any()


def test_a_tag_teaches_on_an_image_that_also_has_a_stroke(make):
    samples = [close_up(seed, number) for seed in range(3) for number in range(3)]
    labelled = []
    for sample in samples:
        y, x = np.argwhere(class_map(sample) == 0)[0].tolist()
        tags = sorted({CLASSES.index(name) + 1 for name, _ in sample.objects})
        labelled.append((sample, Labels(tags=tags, scribbles=[dot(None, x, y)], done=True)))
    found, truth = (
        np.array([label.indices for label in make(*labelled)]),
        np.array([*map(class_map, samples)]),
    )
    for index in BANANA, PEAR, APPLE:
        assert (found[truth == index] == index).mean() > 0.7


def test_a_rare_tag_keeps_its_images_when_most_are_left_out():
    examples = [Example(str(n), None, (1, 1), Labels(tags=[2 if n % 1000 == 7 else 1])) for n in range(5000)]
    kept = share_out(examples, 100)
    assert len(kept) == 100
    assert sum(example.labels.tags == [2] for example in kept) == 5


@pytest.mark.parametrize("row", range(100, 109))
def test_a_thin_stroke_survives_shrinking(row):
    painting = np.full((1500, 2000), UNPAINTED, np.int16)
    painting[row, 500:1500] = 0
    assert 100 <= (resize_strokes(painting, (200, 150)) == 0).sum() <= 101
