"""What each state of an image's labels makes of its marks, with stand-ins for SAM and the semantic model."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from twoclicks_core.examples import Example
from twoclicks_core.labels import Box, DoneRegion, Labels, TrueMask
from twoclicks_core.masks import Mask
from twoclicks_worker.pipeline.boundaries.lessons import TILE_BUDGET, choose_for_objects
from twoclicks_worker.pipeline.boundaries.object_marks import ObjectMarks
from twoclicks_worker.vision.boundaries.marks import IGNORE, NEGATIVE, POSITIVE
from twoclicks_worker.vision.detections import Detection
from twoclicks_worker.vision.geometry import filled_box

SIZE = 200, 100
LEFT, RIGHT = Box(class_id=1, box=(0, 20, 40, 80)), Box(class_id=1, box=(40, 20, 80, 80))
SURE, UNSURE = filled_box((110, 20, 130, 80), SIZE), filled_box((160, 20, 180, 80), SIZE)


def example(**labels):
    return Example("a.jpg", Path(), SIZE, Labels(**labels))


def middle_row(mask_of=lambda box: filled_box(box, SIZE), **labels):
    encoders = SimpleNamespace(decoded_masks=lambda _, prompts: [mask_of(prompt.box) for prompt in prompts])
    semantic = SimpleNamespace(
        info=SimpleNamespace(classes={1: "cat", 2: "dog"}),
        cells=lambda *_: (torch.zeros(2, 2, 3), None),
        detect=lambda *_: [
            Detection(1, filled_box((0, 20, 44, 80), SIZE), 0.9),
            Detection(2, SURE, 0.9),
            Detection(2, UNSURE, 0.7),
        ],
    )
    return ObjectMarks(encoders, semantic, "sam", example(**labels), None, SIZE).draw()[50]


def lines(row):
    return np.flatnonzero(row == POSITIVE).tolist()


def test_touching_objects_share_one_line_and_the_frame_has_none():
    mask = TrueMask(class_id=1, rle=filled_box(RIGHT.box, SIZE).to_rle())
    for labels in {"boxes": [LEFT, RIGHT]}, {"boxes": [LEFT], "masks": [mask]}:
        row = middle_row(**labels, done=True)
        assert lines(row) == [39, 79]
        assert IGNORE not in row


def test_the_inside_of_a_crowd_is_ignored():
    mask = TrueMask(class_id=1, rle=SURE.to_rle(), crowd=True)
    row = middle_row(boxes=[Box(class_id=1, box=RIGHT.box, crowd=True)], masks=[mask], done=True)
    assert lines(row) == [109, 129]
    assert row[[60, 100, 120]].tolist() == [IGNORE, NEGATIVE, IGNORE]


def test_nothing_here_is_all_negative():
    assert (middle_row(done=True) == NEGATIVE).all()


@pytest.mark.parametrize(
    "state", [{}, {"done": True, "done_class_ids": [1]}], ids=["open", "a class was added"]
)
def test_absence_is_never_assumed(state):
    row = middle_row(boxes=[LEFT], done_regions=[DoneRegion(box=(150, 0, 200, 100))], **state)
    assert row[[20, 39, 44, 100, 170]].tolist() == [NEGATIVE, POSITIVE, NEGATIVE, IGNORE, NEGATIVE]


def test_a_box_whose_mask_has_lost_most_of_it_is_ignored():
    row = middle_row(lambda _: Mask(np.ones((20, 10), bool), 45, 40, SIZE), boxes=[RIGHT], done=True)
    assert row[[20, 44, 70, 79, 100]].tolist() == [NEGATIVE, POSITIVE, IGNORE, IGNORE, NEGATIVE]


@pytest.mark.parametrize(("labels", "first"), [({}, 43), ({"boxes": [LEFT], "tags": [2], "done": True}, 39)])
def test_sure_detections_stand_in_for_boxes_that_nobody_drew(labels, first):
    row = middle_row(**labels)
    assert lines(row) == [first, 109, 129]
    assert row[[145, 159, 179]].tolist() == [NEGATIVE, IGNORE, IGNORE]


@pytest.mark.parametrize(("done", "unlabelled"), [(True, 2), (False, 0)])
def test_unlabelled_images_join_only_once_an_image_is_done_and_never_outnumber_the_labelled(done, unlabelled):
    examples = [example()] * 9 + [example(boxes=[LEFT], done=done)] * 2
    chosen = choose_for_objects(examples, np.random.default_rng(0))
    assert [one.is_labelled for one in chosen] == [True] * 2 + [False] * unlabelled


def test_empty_images_and_a_common_class_crowd_out_no_rare_object():
    rare, common = example(boxes=[Box(class_id=2, box=LEFT.box)], done=True), example(boxes=[LEFT], done=True)
    examples = [example(done=True)] * 2000 + [common] * 2000 + [rare] * 5
    chosen = choose_for_objects(examples, np.random.default_rng(0))
    assert (len(chosen), chosen.count(rare)) == (TILE_BUDGET, 5)
    assert chosen.count(common) > TILE_BUDGET / 2
