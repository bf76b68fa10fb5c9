import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from twoclicks_core.labels import Prompt
from twoclicks_worker.vision.geometry import PATCH, TILE, Scale, choose_scale, sam_view, tiles

quick = settings(derandomize=True, max_examples=300, deadline=None)
sides = st.integers(1, 9000)


@quick
@given(st.integers(2, 200), st.integers(2, 200))
def test_tiles_cover_the_image_in_whole_patches(columns, rows):
    covered = np.zeros((rows, columns), bool)
    for window in tiles((columns * PATCH, rows * PATCH)):
        assert not any(side % PATCH for side in window)
        x0, y0, x1, y1 = (side // PATCH for side in window)
        assert max(x1 - x0, y1 - y0) * PATCH <= TILE
        assert 0 <= x0 < x1 <= columns
        assert 0 <= y0 < y1 <= rows
        covered[y0:y1, x0:x1] = True
    assert covered.all()


@quick
@given(sides, sides, st.data())
def test_sam_sees_the_whole_box(width, height, data):
    x0, y0 = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
    x1, y1 = data.draw(st.integers(x0 + 1, width)), data.draw(st.integers(y0 + 1, height))
    left, top, right, bottom = sam_view(Prompt(box=(x0, y0, x1, y1)), (width, height))
    assert 0 <= left <= x0 < x1 <= right <= width
    assert 0 <= top <= y0 < y1 <= bottom <= height


def test_sam_looks_closer_only_at_small_boxes_in_large_images():
    assert sam_view(Prompt(box=(100, 100, 900, 700)), (4000, 3000)) == (0, 0, 4000, 3000)
    assert sam_view(Prompt(box=(100, 100, 130, 130)), (4000, 3000)) == (0, 0, 500, 500)
    assert sam_view(Prompt(box=(100, 100, 105, 105)), (500, 375)) == (0, 0, 500, 375)


def test_the_smallest_class_decides_the_scale():
    large, small = [(1, 900, 4000)] * 20, [(2, 40, 4000)] * 3
    assert choose_scale(large) == Scale()
    assert 2400 < choose_scale(large + small).working_size((4000, 3000))[0] < 3200
    assert choose_scale([*large, (2, 13, 4000)]) == Scale()


def test_objects_of_one_size_in_frames_of_many_keep_that_size():
    scale = choose_scale([(1, 20, side) for side in (256, 512, 1024, 2048) for _ in range(9)])
    assert scale.working_size((2000, 1000))[0] / scale.working_size((500, 250))[0] > 3.9
