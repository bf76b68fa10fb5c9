from dataclasses import replace

import numpy as np
import pytest

from tests.support.objects import found, strip, true
from twoclicks_worker.vision.objects import coco_ap
from twoclicks_worker.vision.objects.errors import break_down, kinship_of
from twoclicks_worker.vision.objects.overlaps import box_array, meeting
from twoclicks_worker.vision.objects.part_scoring import compare_parts
from twoclicks_worker.vision.objects.scoring import (
    BOX_IOU,
    FALSE,
    HIT,
    IGNORED,
    Ranking,
    best_threshold,
    compare_boxes,
    compare_masks,
    corloc,
)

THREE = [true(1, strip(0, 10)), true(1, strip(20, 30)), true(1, strip(40, 50))]
NOWHERE = strip(180, 190)


def test_neighbours_are_all_the_pairs_that_overlap():
    random = np.random.default_rng(0)
    starts = random.uniform(0, 300, (2, 200, 2))
    first, second = np.concatenate([starts, starts + random.lognormal(2, 1.2, starts.shape)], 2)
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    rows, columns, shared = meeting(first, second)
    sparse = np.zeros((200, 200))
    sparse[rows, columns] = shared
    assert sparse == pytest.approx(sides.clip(0).prod(2))
    assert not len(meeting(first, box_array([]))[0]) + len(meeting(box_array([]), second)[0])


@pytest.mark.parametrize("compare", [compare_boxes, compare_masks])
def test_ap_is_the_area_under_the_envelope_at_every_recall(compare):
    # Hit, false, false, hit, hit: precisions 1, 2/4 and 3/5, and the last lifts the second.
    first = compare(
        [found(1, strip(20, 30), 0.6), found(1, NOWHERE, 0.8), found(1, strip(0, 10), 0.9)], THREE
    )
    second = compare([found(1, strip(0, 10), 0.5)], [true(1, strip(0, 10)), true(2, strip(20, 30))])
    empty = compare([found(1, NOWHERE, 0.7), found(3, NOWHERE, 1)], [])
    ranking = Ranking.at([first, second, empty, compare([], [])], 0.5)
    assert ranking.average_precisions() == pytest.approx({1: (1 + 0.6 + 0.6) / 4, 2: 0})


def test_the_best_score_chooses_first_and_the_next_takes_what_is_free():
    truth = [true(1, strip(0, 20)), true(1, strip(4, 24))]
    image = compare_masks([found(1, strip(0, 20), score) for score in (0.2, 0.9, 0.5)], truth)
    assert image.match(0.5).tolist() == [FALSE, HIT, HIT]
    assert image.match(0.7).tolist() == [FALSE, HIT, FALSE]


def test_a_mask_must_pass_the_iou_and_a_box_need_only_reach_it():
    half = [found(1, strip(0, 5), 1)]
    assert compare_masks(half, THREE).match(0.5).tolist() == [FALSE]
    assert compare_boxes(half, THREE).match(BOX_IOU).tolist() == [HIT]


@pytest.mark.parametrize("compare", [compare_boxes, compare_masks])
def test_a_crowd_excuses_what_lies_in_it_and_an_ignored_object_only_what_fits_it(compare):
    truth = [
        true(1, strip(0, 100), crowd=True),
        true(1, strip(0, 10)),
        true(1, strip(120, 160), ignored=True),
    ]
    boxes = [(0, 10), (20, 30), (40, 50), (96, 106), (120, 160), (120, 130)]
    image = compare([*(found(1, strip(*ends), 0.5) for ends in boxes), found(2, strip(20, 30), 0.5)], truth)
    assert image.match(0.5).tolist() == [HIT, IGNORED, IGNORED, FALSE, IGNORED, FALSE, FALSE]
    assert Ranking.at([image], 0.5).wanted == {1: 1}


def test_corloc_asks_only_for_the_best_box_in_images_that_have_the_class():
    good, bad = found(1, strip(20, 30), 0.5), found(1, NOWHERE, 0.4)
    images = [([bad, good], THREE), ([good, replace(bad, score=0.6)], THREE), ([], THREE), ([bad], [])]
    assert corloc(compare_boxes(*image) for image in images) == pytest.approx({1: 1 / 3})


def test_the_threshold_lies_in_the_gap_with_the_best_f1():
    hits = [found(1, one.box, score) for one, score in zip(THREE, (0.9, 0.8, 0.1), strict=True)]
    false = [found(1, NOWHERE, score) for score in (0.4, 0.3)]
    # F1 is 4/5 with two kept, and 6/8 with all five.
    assert best_threshold([hits, false], [THREE, []]) == pytest.approx(0.6)
    tied = [replace(one, score=0.8) for one in false * 3]
    assert best_threshold([hits[:2], tied], [THREE, []]) == pytest.approx(0.85)
    assert best_threshold([false], [THREE]) is best_threshold([], []) is None


def test_each_kind_of_error_gives_back_its_own_ap():
    truth = [true(1, strip(0, 20)), true(2, strip(40, 60)), true(3, strip(80, 100))]
    wrong = [
        strip(0, 6),
        strip(40, 60),
        strip(45, 60),
        strip(80, 100),
        NOWHERE,
        strip(19, 39),
        strip(98, 118),
    ]
    cats = [*(found(1, box, 0.9) for box in wrong), found(1, strip(0, 20), 0.8), found(1, strip(0, 20), 0.7)]
    images = [compare_masks([*cats, found(1, NOWHERE, 0.1)], truth)]
    errors = break_down(images, 0.5, 0.5, kinship_of(["cat", "Dog", "bus"], {}))
    assert {error.kind: error.count for error in errors} == {
        "Mislocalised": 2,
        "Similar class": 2,
        "Other class": 1,
        "Background": 3,
    }
    # The hit comes eighth, and the cat is one class of three.
    assert [error.regained for error in errors] == pytest.approx(
        [(1 / rank - 1 / 8) / 3 for rank in (7, 6, 7, 5)]
    )
    unknown = break_down(images, 0.5, 0.5, kinship_of(["cat", "dog", "tumour"], {}))
    assert [(error.kind, error.count) for error in unknown][1] == ("Other class", 3)


def test_parts_of_one_object_are_similar_and_their_object_explains_no_error():
    kinship = kinship_of(["car", "door", "wheel", "tree"], {2: 1, 3: 1})
    assert [kinship.kind(2, other) for other in (1, 3, 4)] == ["Background", "Similar class", "Other class"]
    assert kinship.kind(1, 4) == "Other class"


def test_only_pixels_of_the_right_part_earn_credit():
    truth = [true(1, strip(0, 100)), true(2, strip(0, 40), parent=0), true(3, strip(40, 90), parent=0)]
    parts = [found(2, strip(0, 60), 0.8, 0), found(3, strip(60, 90), 0.8, 0), found(3, strip(0, 20), 0.1, 0)]
    image = compare_parts([found(1, strip(0, 120), 0.9), *parts], truth, {1}, 0.5)
    # Right are 0 to 40, 60 to 90, and 90 to 100, which neither gives to a part. The union ends at 120.
    assert image.ious.tolist() == pytest.approx([80 / 120])


@pytest.mark.parametrize("masks", [False, True])
def test_coco_ap_counts_past_100_objects_and_batches_do_not_change_it(monkeypatch, masks):
    random = np.random.default_rng(0)
    boxes = np.array([(x, y, x + 10, y + 10) for x in range(2, 180, 9) for y in range(2, 80, 13)])
    truth = [true(1, tuple(box), ignored=not number % 17) for number, box in enumerate(boxes)]
    truth.append(true(1, (0, 0, 40, 40), ignored=True, crowd=True))

    def ap(boxes):
        objects = [found(1, tuple(box), 1 / rank) for rank, box in enumerate(boxes, 1)]
        coco = coco_ap.CocoAp(masks=masks)
        coco.add(objects, truth, (compare_masks if masks else compare_boxes)(objects, truth))
        return coco.of_class(1)

    assert ap(boxes) == pytest.approx(1)
    shaken = random.permutation(np.concatenate([boxes, boxes[:30]]) + random.integers(-2, 3, (150, 4)))
    in_batches = ap(shaken)
    monkeypatch.setattr(coco_ap, "BATCH", 1000)
    assert 0.05 < in_batches == ap(shaken) < 0.9
