from dataclasses import replace

import numpy as np
import pytest

from tests.support.datasets import write
from tests.support.formats import read
from tests.support.objects import SIZE, found, labelled, strip, true_mask
from twoclicks_core.formats.conversion import as_labels
from twoclicks_core.labels import Box
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.teachability import classes_with_objects, find_problems, summarise
from twoclicks_worker.pipeline.objects.lessons import Sketch
from twoclicks_worker.pipeline.objects.model import ObjectInfo, ObjectModel
from twoclicks_worker.pipeline.objects.score_records import score_records
from twoclicks_worker.pipeline.objects.scoring import ObjectScoreboard
from twoclicks_worker.pipeline.objects.truth import read_truth
from twoclicks_worker.projects.model_scores import score_model
from twoclicks_worker.vision.progress import Progress

CAR, WHEEL, DOOR = 7, 8, 9
CLASSES = {CAR: "car", WHEEL: "wheel", DOOR: "door"}
PARENTS = {WHEEL: CAR, DOOR: CAR}


@pytest.fixture
def paint(tmp_path):
    """Writes an index PNG of strips, each (start, stop, value)."""

    def paint(name, *strips):
        indices = np.zeros(SIZE[::-1], np.uint8)
        for start, stop, value in strips:
            indices[:10, start:stop] = value
        write(tmp_path / name, indices)
        return tmp_path / name

    return paint


def means(scores):
    return {column.name: np.mean(list(column.by_index.values())) for column in scores.columns}


def test_a_box_with_its_mask_is_one_object_and_flags_are_kept():
    boxes = [Box(class_id=WHEEL, box=strip(0, 20)), Box(class_id=CAR, box=strip(30, 50), difficult=True)]
    masks = [
        true_mask(CAR, strip(60, 90), crowd=True),
        true_mask(WHEEL, strip(0, 20)),
        true_mask(99, strip(0, 5)),
    ]
    example = labelled(boxes=boxes, masks=masks)
    objects = read_truth(example, [*CLASSES], {}).objects
    assert [(one.index, bool(one.mask), one.ignored, one.crowd) for one in objects] == [
        (2, True, False, False),
        (1, False, False, False),
        (1, True, True, True),
    ]
    assert read_truth(example, [*CLASSES], {}, ignore_difficult=True).objects[1].ignored


def test_maps_give_instances_or_else_connected_regions(paint):
    classes = paint("classes.png", (0, 40, 1), (60, 70, 1), (70, 75, 255))
    instances = paint("instances.png", (0, 25, 2), (25, 40, 1))
    boxes = [Box(class_id=CAR, box=strip(25, 42)), Box(class_id=CAR, box=strip(0, 25))]
    truth = read_truth(labelled(boxes=boxes, mask_map=classes, instance_map=instances), [*CLASSES], {})
    assert [(one.mask.box, one.crowd) for one in truth.objects] == [
        (strip(25, 40), False),
        (strip(0, 25), False),
        (strip(60, 70), True),
    ]
    assert truth.void.sum() == 50
    regions = read_truth(labelled(mask_map=classes, done=False), [*CLASSES], {}).objects
    assert [(one.box, one.ignored) for one in regions] == [(strip(0, 40), False), (strip(60, 70), False)]


def test_a_part_goes_to_the_smallest_object_that_holds_it():
    drawn = [(CAR, 0, 100), (CAR, 50, 90), (WHEEL, 10, 20), (WHEEL, 60, 70), (DOOR, 96, 116)]
    example = labelled(boxes=[Box(class_id=key, box=strip(*ends)) for key, *ends in drawn])
    objects = read_truth(example, [*CLASSES], PARENTS, parts=True).objects
    assert [one.parent for one in objects] == [None, None, 0, 1, None]


@pytest.mark.parametrize(("parents", "index"), [({}, 0), (PARENTS, 1)])
def test_objects_with_no_label_are_the_unions_of_parts_that_lie_near(parents, index):
    masks = [
        true_mask(DOOR, strip(0, 30)),
        true_mask(WHEEL, strip(150, 160)),
        true_mask(WHEEL, strip(35, 45)),
    ]
    objects = read_truth(labelled(masks=masks), [*CLASSES], parents, parts=True).objects
    assert [one.parent for one in objects] == [3, 4, 3, None, None]
    assert (objects[3].index, objects[3].box, objects[3].mask.pixels.sum()) == (index, strip(0, 45), 400)
    assert len(read_truth(labelled(masks=masks), [*CLASSES], parents).objects) == 3


def test_the_scores_of_a_mask_with_an_iou_of_062():
    board = ObjectScoreboard("instance", CLASSES, {}, 0.5)
    board.add(1, labelled(masks=[true_mask(CAR, strip(0, 100))]), [found(1, strip(0, 62), 0.9)])
    assert means(board.mask_scores()) == pytest.approx(
        {"AP^r 0.5": 1, "AP^r 0.7": 0, "AP^r_vol": 6 / 9, "COCO AP": 3 / 10}
    )
    assert means(board.box_scores()) == pytest.approx({"AP50": 1, "COCO AP": 3 / 10, "CorLoc": 1})


def test_void_pixels_and_objects_with_no_outline_do_not_count(paint):
    classes = paint("classes.png", (0, 10, 1), (10, 60, 255))
    boxes = [Box(class_id=CAR, box=strip(0, 10)), Box(class_id=CAR, box=strip(100, 140))]
    board = ObjectScoreboard("instance", CLASSES, {}, 0.5)
    objects = [found(1, strip(40, 60), 0.9), found(1, strip(105, 115), 0.8), found(1, strip(0, 40), 0.7)]
    board.add(1, labelled(boxes=boxes, mask_map=classes), objects)
    assert [*means(board.mask_scores()).values()] == pytest.approx([1] * 4)


def test_absence_is_never_assumed():
    board = ObjectScoreboard("detect", CLASSES, {}, 0.5)
    wheel, stray = Box(class_id=WHEEL, box=strip(0, 10)), found(2, strip(50, 60), 0.9)
    assert board.add(1, labelled(boxes=[wheel]), [found(2, strip(0, 10), 0.6)])
    assert not board.add(2, labelled(boxes=[wheel], done=False), [stray])
    assert not board.add(3, labelled(tags=[WHEEL]), [stray])
    assert board.add(4, labelled(done_class_ids=[CAR]), [stray])
    assert means(board.box_scores())["AP50"] == 1
    assert board.add(5, labelled(), [stray])
    assert means(board.box_scores())["AP50"] == 0.5


def test_parts_in_a_crowd_of_their_objects_are_ignored():
    masks = [
        true_mask(CAR, strip(0, 20)),
        true_mask(WHEEL, strip(0, 10)),
        true_mask(CAR, strip(50, 150), crowd=True),
    ]
    objects = [found(2, strip(60, 70), 0.9), found(1, strip(0, 20), 0.8), found(2, strip(0, 10), 0.7, 1)]
    board = ObjectScoreboard("parts", CLASSES, PARENTS, 0.5)
    board.add(1, labelled(masks=masks), objects)
    masks, parts, _ = score_records(board)
    assert masks["mean_of_parts"] == parts["mean"] == 1
    assert [one["class_id"] for one in parts["classes"]] == [CAR]


def test_a_report_says_which_masks_a_model_made():
    board = ObjectScoreboard("instance", CLASSES, {}, 0.5)
    masks = [true_mask(CAR, strip(0, 10), origin="prompt"), true_mask(CAR, strip(20, 30))]
    board.add(1, labelled(masks=masks), [])
    assert score_records(board)[0]["measured_against"].endswith("accepted by a person: 1.")


def test_a_report_on_boxes_claims_nothing_of_masks(monkeypatch):
    info = ObjectInfo.model_construct(task="instance", classes=CLASSES, parents={}, threshold=0.5)
    answers = iter([[found(2, strip(0, 10), 0.9)], [found(2, strip(50, 60), 0.8)], []])
    monkeypatch.setattr(ObjectModel, "predict", lambda *_: next(answers))
    model, example = ObjectModel(info, None), labelled(boxes=[Box(class_id=WHEEL, box=strip(0, 10))])
    held = {3: labelled(tags=[CAR]), 4: example, 5: example, 6: labelled()}
    [record] = score_model(None, model, held, Progress())
    assert (record["metric"], record["mean"], record["images"]) == ("Box AP50", 0.5, 3)
    assert "outlines are not measured" in record["measured_against"]
    assert [one["score"] for one in record["classes"]] == [None, 0.5, None]
    assert record["worst"] == [{"image_id": 5, "score": 0}, {"image_id": 4, "score": 1}]
    assert score_model(None, model, {}, Progress()) == []


@pytest.mark.parametrize("value", [1, 255])
@pytest.mark.parametrize("imported", [False, True])
def test_a_map_gives_regions_and_a_warning_however_it_is_taken_in(tmp_path, paint, value, imported):
    write(tmp_path / "images/a.png", np.zeros((*SIZE[::-1], 3), np.uint8))
    paint("masks/a.png", (0, 10, value), (50, 60, value))
    data = read(tmp_path)
    [example] = data.examples
    if imported:
        example = replace(example, labels=as_labels(example, [1]), mask_map=None)
    assert [one.box for one in read_truth(example, [1], {}).objects] == [strip(0, 10), strip(50, 60)]
    summary = replace(example, labels=summarise(example.labels))
    [problem] = find_problems([summary], data.classes, choose_recipe("instance"))
    assert "learnt as one" in problem.text


def test_what_a_map_has_beside_its_objects_is_a_crowd_once_imported(paint):
    classes = paint("classes.png", (0, 10, 1), (50, 60, 2))
    labels = as_labels(labelled(boxes=[Box(class_id=CAR, box=strip(0, 10))], mask_map=classes), [*CLASSES])
    example = labelled(masks=labels.masks)
    assert [one.crowd for one in read_truth(example, [*CLASSES], {}).objects] == [False, True]
    assert classes_with_objects([example], CLASSES) == {CAR}


def test_a_spare_part_makes_no_object_of_a_class_that_is_drawn():
    board = ObjectScoreboard("parts", CLASSES, PARENTS, 0.5, drawn={CAR, WHEEL})
    board.add(1, labelled(masks=[true_mask(WHEEL, strip(0, 10))]), [])
    assert [*board.box_scores().columns[0].by_index] == [2]


def test_a_crowd_is_no_background_for_its_parts():
    example = labelled(boxes=[Box(class_id=CAR, box=strip(0, 50), crowd=True)])
    known = Sketch.of([*CLASSES], {WHEEL: CAR}, example).known([*CLASSES], (20, 10))
    assert known[0, 0].tolist() == [False, False, True]


@pytest.mark.parametrize(("boxed", "first"), [(1, "Mask AP50"), (2, "Box AP50")])
def test_a_model_is_not_known_by_the_masks_of_a_few_images(boxed, first):
    board = ObjectScoreboard("instance", CLASSES, {}, 0.5)
    examples = [labelled(masks=[true_mask(CAR, strip(0, 10))]), labelled()]
    for number, example in enumerate(
        examples + [labelled(boxes=[Box(class_id=CAR, box=strip(0, 9))])] * boxed
    ):
        board.add(number, example, [])
    records = {record["metric"]: record["measured_against"] for record in score_records(board)}
    assert next(iter(records)) == first
    assert f"true masks: 1 of {boxed + 1}." in records["Mask AP50"]
