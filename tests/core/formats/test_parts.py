"""Classes that are parts of others, from COCO and PASCAL-Part."""

import json

import numpy as np
import pytest

from tests.support.datasets import write
from tests.support.formats import block, coco, photos, read
from tests.support.matlab import pascal_part, write_ground_truth
from twoclicks_core.formats.catalog import WRITABLE
from twoclicks_core.formats.datasets import write_dataset
from twoclicks_core.formats.sinks import FolderSink
from twoclicks_core.masks import Mask

CAR, ON_IT, BESIDE_IT = [2, 2, 20, 20], [4, 15, 6, 8], [28, 4, 6, 6]
BODY, FRONT, BACK = block(2, 2, 30, 20), block(4, 14, 10, 20), block(20, 14, 26, 20)


def parts_of(dataset):
    return {dataset.classes[part]: dataset.classes[whole] for part, whole in dataset.parents.items()}


def from_coco(root, *categories):
    """Each category is its name, its other fields, and the box of its one annotation if it has one."""
    boxes = [{"category_id": key, "bbox": box} for key, (*_, box) in enumerate(categories, 1) if box]
    document = json.loads(coco({"a.jpg": boxes}, [name for name, *_ in categories]))
    for category, (_, fields, _) in zip(document["categories"], categories, strict=True):
        category |= fields
    photos(root, "a.jpg")
    write(root / "labels.json", json.dumps(document))
    return read(root)


@pytest.mark.parametrize(
    ("car", "other", "is_part"),
    [
        (None, ("wheel", {"part_of": 1}, BESIDE_IT), True),
        (CAR, ("wheel", {"part_of": "car"}, None), True),
        (CAR, ("wheel", {"supercategory": "Car "}, ON_IT), True),
        (CAR, ("car:wheel", {"supercategory": "PART"}, ON_IT), True),
        (CAR, ("taxi", {"supercategory": "car"}, BESIDE_IT), False),
        (CAR, ("taxi", {"supercategory": "car"}, CAR), False),
        (CAR, ("car:taxi", {}, BESIDE_IT), False),
        (None, ("taxi", {"supercategory": "car"}, ON_IT), False),
        (CAR, ("wheel", {"supercategory": "wheel", "part_of": None}, ON_IT), False),
    ],
)
def test_a_category_is_a_part_if_it_says_so_or_lies_on_the_one_that_it_names(tmp_path, car, other, is_part):
    dataset = from_coco(tmp_path, ("car", {"supercategory": "car"}, car), other)
    assert (parts_of(dataset), dataset.skipped) == ({other[0]: "car"} if is_part else {}, [])


def test_cycles_and_second_levels_are_named_and_only_a_missing_object_is_a_fault(tmp_path):
    wholes = {"wheel": 2, "car": 1, "nut": 1, "self": 4, "lost": 9}
    dataset = from_coco(tmp_path, *((name, {"part_of": whole}, CAR) for name, whole in wholes.items()))
    assert parts_of(dataset) == {"wheel": "car"}
    assert (len(dataset.skipped), len(dataset.examples[0].labels.boxes)) == (4, 5)
    [fault] = dataset.faults
    assert "category 5: No category has its part_of, 9" in fault


def test_parts_follow_a_list_of_classes_whose_first_line_is_the_background(tmp_path):
    write(tmp_path / "classes.txt", "nothing\nwheel\ncar\n")
    assert from_coco(tmp_path, ("car", {}, CAR), ("wheel", {"part_of": 1}, ON_IT)).parents == {1: 2}


@pytest.mark.parametrize("format", WRITABLE)
def test_coco_keeps_parts_and_the_others_say_that_they_do_not(tmp_path, format):
    data = from_coco(tmp_path / "in", ("wheel", {"part_of": 2}, BESIDE_IT), ("car", {}, None))
    sink = FolderSink(tmp_path / "out")
    notes = write_dataset(format, data.classes, data.examples, sink, images=True, parents=data.parents)
    assert any("parts of another" in note for note in notes) == (format != "coco")
    assert format != "coco" or parts_of(read(tmp_path / "out")) == {"wheel": "car"}


@pytest.mark.parametrize(("images", "labels", "compress"), [("", "", True), ("JPEGImages", "Parts", False)])
def test_pascal_part_gives_objects_and_their_parts_as_masks(tmp_path, images, labels, compress):
    car = (
        "car",
        BODY,
        {"wheel_1": FRONT, "wheel_12": BACK, "leftmirror": FRONT, "door_1": ~np.ones_like(BODY)},
    )
    cow = "cow", BODY, {"lflleg": FRONT, "rear": BACK}
    photos(tmp_path / images, "a.jpg", "b.jpg", "unlabelled.jpg")
    (tmp_path / labels).mkdir(exist_ok=True)
    (tmp_path / labels / "a.mat").write_bytes(pascal_part([cow, ("table", BACK, {})], compress))
    (tmp_path / labels / "b.mat").write_bytes(pascal_part([car], compress))
    dataset = read(tmp_path)
    assert (dataset.format, dataset.skipped) == ("pascal-part", [])
    assert list(dataset.classes.values()) == [
        *("car", "car left mirror", "car wheel"),
        *("cow", "cow left front lower leg", "cow right ear", "diningtable"),
    ]
    assert dataset.parents == {2: 1, 3: 1, 5: 4, 6: 4}
    _, second = (example.labels for example in dataset.examples)
    assert ([mask.class_id for mask in second.masks], second.done) == ([1, 3, 3, 2], True)
    found = [Mask.from_rle(mask.rle).to_array() for mask in second.masks]
    np.testing.assert_array_equal(found, [BODY, FRONT, BACK, FRONT])


def test_a_wrong_pascal_part_file_is_named_and_the_rest_is_read(tmp_path):
    good = pascal_part([("car", BODY, {"wheel_1": FRONT})])
    wrong = {"b": good[:-20], "c": pascal_part([("car", BODY, {"wheel": FRONT[1:]})]), "d": b""}
    wrong |= {"e": pascal_part([(7, BODY, {})]), "f": pascal_part([("car", "mask", {})])}
    for stem, content in ({"a": good} | wrong).items():
        photos(tmp_path, f"{stem}.jpg")
        (tmp_path / f"{stem}.mat").write_bytes(content)
    dataset = read(tmp_path)
    assert [example.name for example in dataset.examples] == ["a.jpg"]
    causes = "b.mat: The .mat file is cut off", "40 x 29", "not a .mat file", *["holds something else"] * 2
    assert all(cause in fault for cause, fault in zip(causes, dataset.faults, strict=True))


def test_bsds_is_not_taken_for_pascal_part(tmp_path):
    photos(tmp_path, "images/anno.jpg")
    write_ground_truth(tmp_path / "groundTruth/anno.mat", [FRONT])
    assert read(tmp_path).format == "bsds"


def test_real_sets(shared_data):
    parts = read(shared_data / "pascal_parts")
    assert (len(parts.examples), parts.skipped) == (18, [])
    assert (
        parts_of(parts).items()
        >= {"bus front licence plate": "bus", "horse left front hoof": "horse"}.items()
    )
    cars = read(shared_data / "car_parts", ["boxes"], "train")
    assert (len(cars.classes), cars.classes[1], cars.parents) == (18, "back_bumper", {})
    assert read(shared_data / "formats/coco", ["boxes"]).parents == {}
