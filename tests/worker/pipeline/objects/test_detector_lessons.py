"""What labels tell the detector, and that crops keep it."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.support.discs import CLASSES, COLOURS, colour_encoders, discs
from twoclicks_core.labels import Box, DoneRegion, Labels, Scribble
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.teachability import find_problems, summarise
from twoclicks_worker.pipeline.objects.lessons import Sketch, choose_examples, read_lessons
from twoclicks_worker.pipeline.objects.threshold import choose_held_out
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.objects.crops import Crops
from twoclicks_worker.vision.objects.network import DETAIL
from twoclicks_worker.vision.objects.scale import Level, choose_object_scale

RED = Box(class_id=7, box=(14, 14, 56, 56))
GREEN = Box(class_id=3, box=(114, 14, 156, 56))
CROWD = Box(class_id=3, box=(0, 0, 139, 139), crowd=True)
KINDS = ("boxes", "masks")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return discs(tmp_path_factory.mktemp("discs"), 0)


def lessons_of(example, most=1):
    chosen = choose_examples([example], KINDS, 10, np.random.default_rng(0))
    encoders, level = colour_encoders(example.path.parent), Level(Scale(zoom=1), 0, np.inf)
    sketches = [Sketch.of(list(CLASSES), {}, one) for one in chosen]
    return [one for s in sketches for one in read_lessons(encoders, "dinov2", list(CLASSES), most, s, level)]


@pytest.mark.parametrize(
    ("labels", "known"),
    [
        (Labels(boxes=[RED], done=True), [1024, 1024]),
        (Labels(boxes=[RED]), [0, 0]),
        (Labels(boxes=[RED], done=True, done_class_ids=[7]), [1024, 0]),
        (Labels(boxes=[RED], done_regions=[DoneRegion(box=(0, 0, 140, 70), class_ids=[3])]), [0, 50]),
        (Labels(boxes=[RED], tags=[3], done=True), [0, 0]),
        (Labels(boxes=[RED, CROWD], done=True), [1024, 924]),
    ],
)
def test_background_is_only_where_labels_say_so(example, labels, known):
    (lesson,) = lessons_of(replace(example, labels=labels))
    assert lesson.known.sum((0, 1)).tolist() == known
    assert lesson.boxes.tolist() == [[1, 1, 4, 4]]


def test_nothing_here_is_read_but_tags_and_strokes_are_not(example):
    stroke = Scribble(class_id=7, points=[(5, 5)])
    others = Labels(tags=[7], done=True), Labels(scribbles=[stroke], done=True), Labels(), Labels(done=True)
    examples = [example, *(replace(example, labels=labels) for labels in others)]
    assert choose_examples(examples, KINDS, 10, np.random.default_rng(0)) == [example, examples[-1]]


def test_of_a_large_image_only_its_share_of_labelled_tiles_is_read(tmp_path):
    large = discs(tmp_path, 1, (1288, 1288))
    assert len(lessons_of(large, most=4)) == 4
    corner = Labels(boxes=[Box(class_id=7, box=(1120, 1120, 1148, 1148))])
    (lesson,) = lessons_of(replace(large, labels=corner), most=4)
    assert lesson.boxes.tolist() == [[20, 20, 22, 22]]


def test_boxes_tokens_and_pixels_stay_together_in_every_crop(example):
    batches = Crops(16, True, np.random.default_rng(0), torch.device("cpu")).batches(lessons_of(example), 1)
    batch, colours = next(batches), torch.tensor(list(COLOURS.values())) / 32
    whole = ((batch.boxes > 0) & (batch.boxes < 16)).all(1)
    assert len(batch.inputs.turns.unique(dim=0)) > 4
    assert whole.sum() > 40
    for box, key, crop in zip(batch.boxes[whole], batch.classes[whole], batch.crops[whole], strict=True):
        x, y = box.view(2, 2).mean(0).long()
        assert batch.inputs.tokens[crop, y, x, :3].tolist() == pytest.approx(colours[key].tolist(), abs=2)
        # A disc fills its box from side to side.
        x0, y0, x1, y1 = (DETAIL * box).round().long().tolist()
        bright = batch.inputs.detail[crop, ..., key] > 0
        assert bright[(y0 + y1) // 2, x0 + 1 : x1 - 1].all()
        assert bright[y0 + 1 : y1 - 1, (x0 + x1) // 2].all()


def test_one_object_among_many_of_another_class_is_not_drowned(example):
    many = [Box(class_id=7, box=(x, y, x + 9, y + 9)) for x in range(0, 440, 20) for y in range(0, 440, 20)]
    lessons = lessons_of(replace(example, labels=Labels(boxes=[*many, GREEN], done=True)))
    batch = next(Crops(28, True, np.random.default_rng(0), torch.device("cpu")).batches(lessons, 1))
    assert batch.weights[batch.classes == 1].min() > 10 * batch.weights[batch.classes == 0].max()


def test_no_image_is_held_out_of_a_few_nor_any_of_a_rare_class(example):
    (lesson,) = lessons_of(example)
    rare = [[replace(lesson, classes=lesson.classes + 2 + number)] for number in range(20)]
    assert not choose_held_out([[lesson]] * 5, np.random.default_rng(0))
    held = choose_held_out([[lesson]] * 30 + rare, np.random.default_rng(0))
    assert len(held) == 7
    assert max(held) < 30


def test_many_small_objects_beside_a_few_large_ones_get_a_finer_scale():
    large = [(1, 200, 896)] * 10
    assert choose_object_scale(large + [(1, 40, 896)] * 20) == Scale()
    assert choose_object_scale(large + [(1, 14, 896)] * 20).long_side > 800


@pytest.mark.parametrize(
    ("labels", "text", "blocking"),
    [
        (Labels(tags=[7], done=True), "No image has boxes or masks", True),
        (Labels(boxes=[CROWD], done=True), "No label shows an object", True),
        (Labels(boxes=[RED, GREEN]), "No image is marked as done, so", True),
        (Labels(boxes=[RED, CROWD], done=True), "Nothing is labelled green", False),
        (
            Labels(boxes=[RED, GREEN], done_regions=[DoneRegion(box=RED.box, class_ids=[7])]),
            "marked as done for green",
            False,
        ),
    ],
)
def test_labels_that_cannot_teach_say_why(example, labels, text, blocking):
    for told in labels, summarise(labels):
        (problem,) = find_problems([replace(example, labels=told)], CLASSES, choose_recipe("instance"))
        assert text in problem.text
        assert problem.blocking == blocking


def test_an_object_needs_no_label_beside_those_of_its_parts(example):
    recipe = replace(choose_recipe("parts"), parents={7: 1, 3: 1})
    assert find_problems([example], {1: "pair"} | CLASSES, recipe) == []
