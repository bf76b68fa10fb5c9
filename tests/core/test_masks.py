import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from twoclicks_core.errors import InputError
from twoclicks_core.masks import Mask, Rle

quick = settings(derandomize=True, max_examples=200, deadline=None)


@quick
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)))
def test_rle_is_what_pycocotools_writes_and_survives_a_round_trip(pixels):
    rle = Mask.from_array(pixels).to_rle()
    assert rle.counts == coco.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    assert np.array_equal(Mask.from_rle(rle).to_array(), pixels)


def test_a_mask_is_held_at_the_size_of_its_object():
    pixels = np.zeros((3000, 4000), bool)
    pixels[2000:2010, 3500:3530] = True
    mask = Mask.from_rle(Mask.from_array(pixels).to_rle())
    assert (mask.box, mask.pixels.shape) == ((3500, 2000, 3530, 2010), (10, 30))


@quick
@given(st.text(max_size=30) | st.text([chr(code) for code in range(48, 112)], max_size=30))
def test_any_counts_give_a_mask_of_the_right_size_or_a_message(counts):
    try:
        mask = Mask.from_rle(Rle(size=(3, 4), counts=counts))
    except InputError:
        return
    assert mask.to_array().shape == (3, 4)


def test_runs_of_the_wrong_length_are_refused():
    counts = Mask.from_array(np.ones((5, 5), bool)).to_rle().counts
    with pytest.raises(InputError, match="do not add up to its 4 x 5 pixels"):
        Rle(size=(5, 4), counts=counts).runs()
