import json
import re

import numpy as np
import pytest

from tests.support.commands import run
from tests.support.datasets import annotation, write
from tests.support.objects import SIZE, strip
from twoclicks_worker.vision.geometry import filled_box


def coco(names, objects, images=("a.png", "b.png"), **more):
    """`objects` are (category id, box, other fields), all on the first image."""
    return {
        "images": [
            {"id": key, "file_name": name, "width": SIZE[0], "height": SIZE[1]}
            for key, name in enumerate(images, 1)
        ],
        "categories": [{"id": key, "name": name} for key, name in names.items()],
        "annotations": [
            {
                "id": number,
                "image_id": 1,
                "category_id": key,
                "bbox": [box[0], box[1], box[2] - box[0], box[3] - box[1]],
                "segmentation": filled_box(box, SIZE).to_rle().model_dump(),
            }
            | fields
            for number, (key, box, fields) in enumerate(objects, 1)
        ],
        **more,
    }


def cats():
    """The first lies in a crowd, and the others have IoUs of 1 and 0.62."""
    boxes = {0.9: strip(160, 170), 0.8: strip(0, 20), 0.7: strip(30, 92)}
    objects = [(2, box, {"score": score}) for score, box in boxes.items()]
    return coco({1: "dog", 2: "Cat"}, objects, info={"threshold": 0.5})


@pytest.fixture
def truth(tmp_path):
    objects = [(5, strip(0, 20), {}), (5, strip(30, 130), {}), (5, strip(150, 200), {"iscrowd": 1})]
    write(tmp_path / "truth/instances.json", json.dumps(coco({5: "cat", 6: "dog"}, objects)))
    return tmp_path / "truth"


@pytest.fixture
def evaluate(tmp_path, capsys):
    """Gives what it prints."""

    def evaluate(results, truth, options="--task instance"):
        write(tmp_path / "found/results.json", results if isinstance(results, str) else json.dumps(results))
        run(f"evaluate {tmp_path / 'found'} {truth} {options}")
        return capsys.readouterr().out

    return evaluate


def row(text, table, name="Mean"):
    cells = re.search(rf"^{name}  +(.*)", text[text.index(f"{table} against") :], re.MULTILINE)[1]
    return [float(cell) for cell in cells.split()]


@pytest.mark.parametrize("form", ["folder", "file", "list"])
def test_instances_are_scored_by_class_name_with_no_images_at_hand(evaluate, truth, form):
    results = cats()
    if form == "list":
        results = [one | {"category_id": 5} for one in results["annotations"]]
    text = evaluate(results, truth / "instances.json" if form == "file" else truth)
    # COCO samples 101 recalls, 51 of which the first cat reaches alone.
    coco_ap = (3 + 7 * 51 / 101) * 10
    assert row(text, "Masks", "cat") == pytest.approx([100, 50, (6 + 3 / 2) / 9 * 100, coco_ap], abs=0.01)
    assert row(text, "Boxes") == pytest.approx([100, coco_ap, 100], abs=0.01)
    assert "truth of 2 images" in text


def test_finding_nothing_scores_zero(evaluate, truth):
    text = evaluate(cats() | {"annotations": []}, truth)
    assert row(text, "Masks") + row(text, "Boxes") == [0] * 7


def test_boxes_alone_give_no_scores_of_masks(evaluate, truth):
    results = cats()
    for one in results["annotations"]:
        del one["segmentation"]
    text = evaluate(results, truth)
    assert "the predictions have only boxes" in text
    assert "Masks against" not in text + evaluate(cats(), truth, "--task detect")


def test_voc_has_splits_and_difficult_objects(evaluate, tmp_path):
    voc = tmp_path / "voc"
    objects = annotation([("cat", strip(100, 120)), ("cat", strip(0, 20))])
    for stem, split in ("a", "test"), ("c", "train"):
        write(voc / f"JPEGImages/{stem}.png", np.zeros(SIZE[::-1], np.uint8))
        write(
            voc / f"Annotations/{stem}.xml", objects.replace("</name>", "</name><difficult>1</difficult>", 1)
        )
        write(voc / f"ImageSets/Main/{split}.txt", stem)
    results = coco({1: "cat"}, [(1, strip(0, 20), {"score": 0.5})], ["photos/a.png"])
    text = evaluate(results, voc)
    assert "the truth has only boxes" in text
    assert row(text, "Boxes")[0] == 50
    assert row(evaluate(results, voc, "--task detect --ignore-difficult"), "Boxes")[0] == 100
    with pytest.raises(SystemExit, match=r"no prediction for 1 of 1 images, such as c\.png"):
        evaluate(results, voc, "--task detect --split train")


@pytest.mark.parametrize(("left", "right", "score"), [(1, 2, 100), (2, 1, 0)])
def test_parts_must_not_be_swapped(evaluate, tmp_path, left, right, score):
    names = {1: "left", 2: "right"}
    write(tmp_path / "parts.json", json.dumps(coco(names, [(1, strip(0, 20), {}), (2, strip(20, 40), {})])))
    part = {"score": 0.8, "parent_id": 1}
    objects = [(0, strip(0, 40), {"score": 0.9}), (left, strip(0, 20), part), (right, strip(20, 40), part)]
    text = evaluate(coco({0: "object"} | names, objects), tmp_path / "parts.json", "--task parts")
    assert row(text, "Masks", "Mean of parts")[0] == row(text, "Objects with their parts")[0] == score
    assert f"Similar class ({0 if score else 2})" in text


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"segmentation": {"size": [100, 200], "counts": "0~"}}, "not COCO RLE"),
        ({"segmentation": {"size": [100, 200], "counts": "55"}}, "do not add up"),
        ({"segmentation": {"size": [200, 100], "counts": [20000]}}, "The mask's size"),
        ({"segmentation": {"size": [100, 200]}}, "lacks 'counts'"),
        ({"segmentation": 3}, "not as COCO has it"),
        ({"score": float("nan")}, "plain numbers"),
        ({"bbox": [5, 5, -1, 3]}, "no box"),
        ({"image_id": 9}, "image_id, 9"),
        ({"category_id": 9}, "category_id, 9"),
        ({"parent_id": 9}, "parent_id, 9"),
    ],
)
def test_a_wrong_record_is_named(evaluate, truth, fields, cause):
    results = cats()
    results["annotations"][1] |= fields
    with pytest.raises(SystemExit, match=f"results.json, annotation 2: .*{cause}"):
        evaluate(results, truth)


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ('{"images": [', "not well-formed JSON"),
        (cats() | {"images": [{"id": 1}]}, r"images\[0\].file_name"),
        (coco({1: "cat"}, [], ["a.png"]), "no prediction for 1 of 2 images, such as b.png"),
        (coco({1: "cat"}, [], ["x/a.png", "y/a.png", "b.png"]), "equally well"),
        (coco({1: "bus"}, []), "none of the predicted classes"),
        (json.dumps(cats()).replace('"width": 200', '"width": 400'), "400 x 100 pixels"),
    ],
)
def test_results_that_do_not_fit_the_truth_are_refused(evaluate, truth, results, cause):
    with pytest.raises(SystemExit, match=cause):
        evaluate(results, truth)


def test_results_are_never_read_as_their_own_truth(truth):
    write(truth / "results.json", json.dumps(cats()))
    with pytest.raises(SystemExit, match="folder of its own"):
        run(f"evaluate {truth / 'results.json'} {truth} --task detect")


@pytest.mark.parametrize("results", ["dets", "cocoapi_results.json"])
def test_it_agrees_with_cocos_own_tool(shared_data, capsys, results):
    oracle = shared_data / "formats/coco_eval_oracle"
    run(f"evaluate {oracle / results} {oracle / 'gts'} --task detect")
    ap50, coco_ap, _ = row(capsys.readouterr().out, "Boxes")
    # These are what pycocotools gives for the files as they are. Its AP50 samples only 101 recalls.
    assert coco_ap == 50.36
    assert ap50 == pytest.approx(69.70, abs=0.1)
