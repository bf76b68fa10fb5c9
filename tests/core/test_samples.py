import numpy as np
import pytest

from twoclicks_core.samples import CLASSES, scene


def test_the_seed_decides_the_scene():
    assert scene(1).image == scene(1).image != scene(2).image


@pytest.mark.parametrize("seed", range(8))
def test_a_scene_has_every_class_and_tight_boxes_that_are_not_filled(seed):
    sample = scene(seed)
    assert sample.instances.shape[::-1] == sample.image.size
    assert {name for name, _ in sample.objects} == set(CLASSES)
    assert sample.instances.max() == len(sample.objects)
    for number, (_, (x0, y0, x1, y1)) in enumerate(sample.objects, 1):
        rows, columns = np.nonzero(sample.instances == number)
        assert (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) == (x0, y0, x1, y1)
        assert 0.15 < len(rows) / ((x1 - x0) * (y1 - y0)) < 0.85
