from pathlib import Path

import numpy as np
import pytest

from twoclicks_core.examples import Example
from twoclicks_core.labels import Box, Labels, Scribble, TrueMask
from twoclicks_worker.pipeline.scoring import Scoreboard
from twoclicks_worker.projects.holdout import choose_held_out
from twoclicks_worker.vision.geometry import filled_box

SIZE = 100, 100
BOX = 10, 10, 50, 30


def example(labels, digest=""):
    return Example("a.jpg", Path(), SIZE, labels, digest)


@pytest.mark.parametrize(
    ("labels", "metric", "score"),
    [
        # Half of the box is found, and as much again outside it.
        (Labels(boxes=[Box(class_id=7, box=BOX)], done=True), "Box agreement", 0.5 * 0.5),
        (
            Labels(masks=[TrueMask(class_id=7, rle=filled_box(BOX, SIZE).to_rle())], done=True),
            "Mask IoU",
            1 / 3,
        ),
        (
            Labels(scribbles=[Scribble(class_id=7, points=[(20, 20), (59, 20)], radius=0.5)]),
            "Scribble accuracy",
            0.75,
        ),
        (Labels(tags=[7], done=True), "Tag agreement", 1),
    ],
)
def test_scores_worked_by_hand(labels, metric, score):
    predicted = np.zeros(SIZE, np.uint16)
    predicted[10:30, 30:70] = 1
    board = Scoreboard([7, 8])
    board.add(3, example(labels), predicted)
    (report,) = board.to_json()
    assert (report["metric"], report["mean"]) == (metric, pytest.approx(score))
    assert [entry["score"] for entry in report["classes"]] == [pytest.approx(score), None]
    assert [entry["image_id"] for entry in report["worst"]] == [3]


def test_a_tag_counts_against_a_class_that_is_missed_or_invented():
    board = Scoreboard([7, 8])
    for image_id, (tags, index) in enumerate([([7], 1), ([7], 0), ([8], 1), ([8], 2)]):
        board.add(image_id, example(Labels(tags=tags, done=True)), np.full(SIZE, index, np.uint16))
    assert [entry["score"] for entry in board.to_json()[0]["classes"]] == pytest.approx([1 / 3, 1 / 2])


def test_boxes_that_are_not_done_give_no_score():
    board = Scoreboard([7])
    board.add(3, example(Labels(boxes=[Box(class_id=7, box=BOX)])), np.ones(SIZE, np.uint16))
    assert board.to_json() == []


def test_a_class_added_later_does_not_hide_false_positives():
    mask = TrueMask(class_id=7, rle=filled_box(BOX, SIZE).to_rle())
    board = Scoreboard([7, 8])
    board.add(3, example(Labels(masks=[mask], done=True, done_class_ids=[7])), np.ones(SIZE, np.uint16))
    assert board.to_json()[0]["mean"] == pytest.approx(0.08)


def test_images_that_cannot_be_scored_do_not_count_towards_holding_out():
    tagged = {number: example(Labels(tags=[2])) for number in range(100, 400)}
    assert choose_held_out(project(20) | tagged, set()) == set()
    assert len(choose_held_out(project(40) | tagged, set())) == 4


def project(count):
    """Image 0, which sorts first, has the only object of its class."""
    boxes = [[Box(class_id=2 if number else 1, box=BOX)] for number in range(count)]
    return {n: example(Labels(boxes=boxes[n], done=True), f"{n * 37 % 101:03}") for n in range(count)}


def test_held_out_images_are_few_stay_the_same_and_spare_rare_classes():
    assert choose_held_out(project(29), set()) == set()
    first = choose_held_out(project(40), set())
    later = choose_held_out(project(100), first)
    assert (len(first), len(later)) == (4, 10)
    assert first < later
    assert 0 not in later
