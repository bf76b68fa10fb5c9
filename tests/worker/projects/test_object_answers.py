"""Objects from the command, the jobs and the calls. The model finds the same in any photo but a blank."""

import base64
import json
import subprocess
import sys
import threading
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image
from pycocotools.coco import COCO
from sqlalchemy import update

from tests.support import wait_for
from tests.support.commands import run
from tests.support.objects import SIZE, found
from tests.worker.projects.prediction_support import finish_job, pixels, run_job, table, upload, zipped
from twoclicks_core import job_parts, tables
from twoclicks_core.blobs import image_key
from twoclicks_core.errors import InputError
from twoclicks_core.label_store import class_parents
from twoclicks_core.labels import Box, DoneRegion, Labels
from twoclicks_worker import sharing
from twoclicks_worker.job_process import perform
from twoclicks_worker.pipeline.beliefs import Suggestion
from twoclicks_worker.pipeline.model_file import encoder_name
from twoclicks_worker.pipeline.objects.masking import Masker, MaskingInfo
from twoclicks_worker.pipeline.objects.model import ObjectInfo, ObjectModel
from twoclicks_worker.pipeline.objects.parts import group_parts
from twoclicks_worker.pipeline.objects.suggesting import detect_boxes
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.tasks import load_model
from twoclicks_worker.projects import answers
from twoclicks_worker.projects.suggestions import Search
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.networks import Networks
from twoclicks_worker.vision.objects.network import Detector

DOG, CAT = 3, 2
FOUND = [
    found(1, (10, 40, 70, 90), 0.9),
    found(1, (70, 40, 130, 90), 0.8),
    found(2, (80, 50, 100, 60), 0.7),
    found(2, (150, 40, 190, 90), 0.2),
]


def png(size=SIZE):
    Image.new("RGB", size, (90, 90, 90)).save(file := BytesIO(), "PNG")
    return file.getvalue()


PHOTOS = {"a.png": png(), "bad.png": b"text", "blank.png": png((30, 20)), "sub/é.png": png()}


@pytest.fixture
def add_model(context, monkeypatch):
    """Stores model 1, of dogs and then cats, and gives its file."""

    def see(self, encoders, photo, least, keep=True):
        seen = [one for one in FOUND if one.score >= least and photo.size == SIZE]
        if self.masker is None:
            return [replace(one, mask=None) for one in seen]
        if self.info.task == "parts":
            return group_parts(seen, list(self.info.classes), self.info.parents, self.info.threshold)
        return seen

    monkeypatch.setattr(ObjectModel, "predict", see)
    monkeypatch.setattr(Networks, "is_installed", lambda *_: True)

    def add(task, parents=(), classes=((DOG, "=dog"), (CAT, "cat"))):
        recipe = {"task": task, "method": "auto", "preset": "fast"}
        masking = None if task == "detect" else MaskingInfo()
        info = {"classes": dict(classes), "parents": dict(parents), "encoder": encoder_name("dinov2")}
        model = ObjectModel(
            ObjectInfo(**recipe, **info, seed=0, scale=Scale(), threshold=0.5, masking=masking),
            Detector(2, 384),
            masking and Masker.untrained(masking, 2, 384, "cpu"),
        )
        # A worker remembers what it found by this key.
        context.blobs.put(key := context.settings.data.parent.name, model.to_bytes())
        with context.database.write() as session:
            session.add(tables.Job(project_id=1, state="done"))
            session.flush()
            rows = [{"id": class_id, "name": name} for class_id, name in classes]
            session.add(tables.Model(project_id=1, job_id=1, classes=rows, report={}, blob_key=key, **recipe))
            session.get_one(tables.LabelClass, DOG).color = "#00ff00"
            session.execute(update(tables.Image).values(width=SIZE[0], height=SIZE[1]))
        return context.blobs.file(key)

    return add


def call(context, format, content=PHOTOS["a.png"], **options):
    context.blobs.put("photo", content)
    reply = answers.predict(context, 1, format, upload_key="photo", **options)
    return pixels(base64.b64decode(reply[format])) if format in ("png", "overlay") else reply["objects"]


def test_results_keep_weak_objects_and_blank_images_and_the_tables_count(add_model, tmp_path, monkeypatch):
    model = add_model("parts", {CAT: DOG})
    monkeypatch.chdir(tmp_path)
    Path("photos.zip").write_bytes(zipped(PHOTOS))
    with pytest.raises(SystemExit, match="1 of the images could not be read"):
        run(f"predict {model} photos.zip --out found --csv")
    assert {path.name for path in Path("found").iterdir()} == {"results.json", "objects.csv", "areas.csv"}

    coco = COCO("found/results.json")
    assert (coco.dataset["info"]["task"], coco.dataset["info"]["threshold"]) == ("parts", 0.5)
    assert [image["file_name"] for image in coco.imgs.values()] == ["a.png", "blank.png", "sub/é.png"]
    assert [*coco.cats.values()] == [{"id": 1, "name": "=dog"}, {"id": 2, "name": "cat", "part_of": 1}]
    assert [one["score"] for one in coco.imgToAnns[3]] == [0.9, 0.8, 0.7, 0.2]
    part = coco.imgToAnns[3][2]
    assert (part["category_id"], part["bbox"], part["area"]) == (2, [80, 50, 20, 10], 200)
    assert part["segmentation"] == FOUND[2].mask.to_rle().model_dump(mode="json")
    assert coco.anns[part["parent_id"]] is coco.imgToAnns[3][1]

    objects = table(Path("found/objects.csv").read_bytes())
    assert [row["image"] for row in objects] == ["a.png"] * 3 + ["sub/é.png"] * 3
    assert [*objects[2].values()] == ["a.png", "3", "cat", "0.7", "80", "50", "100", "60", "200", "2"]
    areas = [(row["class"], row["count"], row["area"]) for row in table(Path("found/areas.csv").read_bytes())]
    assert areas[:2] == [("'=dog", "2", "6000"), ("cat", "1", "200")]
    assert areas[3:5] == [("'=dog", "0", "0"), ("cat", "0", "0")]


def test_a_job_gives_the_commands_files_even_with_a_helper(context, add_model, tmp_path, monkeypatch):
    model, results = add_model("instance"), sharing._Owner.results
    monkeypatch.chdir(tmp_path)
    Path("photos.zip").write_bytes(zipped(photos := {f"{number}.png": png() for number in range(6)}))
    run(f"predict {model} photos.zip --out found --csv --threshold 0.85")

    def help_first(*arguments):
        with context.database.write() as session:
            helper = job_parts.join(session, "other")
        perform(context, "twoclicks_worker.tasks", helper)
        with context.database.read() as session:
            assert job_parts.finished(session, helper.attempt, 0)
        return results(*arguments)

    monkeypatch.setattr(sharing._Owner, "results", help_first)
    _, files = run_job(context, "coco", threshold=0.85, upload_id=upload(context, photos).id)
    assert files == {path.name: path.read_bytes() for path in Path("found").iterdir()}
    document = json.loads(files["results.json"])
    assert (document["info"]["threshold"], len(document["annotations"])) == (0.85, 24)
    assert len(table(files["objects.csv"])) == 6


def test_each_form_tells_touching_objects_apart(context, add_model):
    add_model("instance")
    first, second, small = call(context, "json")
    assert first == {
        "id": 1,
        "class_id": DOG,
        "name": "=dog",
        "score": 0.9,
        "box": [10, 40, 70, 90],
        "area": 3000,
        "parent_id": None,
        "rle": FOUND[0].mask.to_rle().model_dump(),
    }
    assert call(context, "png")[55, [5, 69, 70, 90, 170]].tolist() == [0, 1, second["id"], small["id"], 0]
    assert call(context, "png", threshold=0.2)[55, 170] == 4
    [piece] = call(context, "polygons")[2]["polygons"]
    assert sorted(piece["outline"]) == [[80, 50], [80, 60], [100, 50], [100, 60]]
    left, border, right = call(context, "overlay")[82, [40, 70, 100]]
    assert left == pytest.approx([54, 156, 54], abs=8)
    assert border.min() > 220
    assert right[0] > left[0] + 20
    assert call(context, "json", PHOTOS["blank.png"]) == []
    assert not call(context, "png", PHOTOS["blank.png"]).any()
    assert call(context, "overlay", PHOTOS["blank.png"]) == pytest.approx(90, abs=2)


def test_parts_with_no_object_make_one_at_any_threshold(context, add_model):
    add_model("parts")
    for threshold, parts in (None, 3), (0.1, 4), (0.85, 1):
        objects = call(context, "json", threshold=threshold)
        unions = {one["id"] for one in objects if (one["class_id"], one["name"]) == (None, "object")}
        assert [one["parent_id"] in unions for one in objects if one["class_id"]] == [True] * parts
    _, files = run_job(context, "coco", upload_id=upload(context, PHOTOS).id)
    assert json.loads(files["results.json"])["categories"][0] == {"id": 0, "name": "object"}
    assert table(files["areas.csv"])[0]["class"] == "object"


def test_detect_gives_boxes_alone(context, add_model, tmp_path):
    model = add_model("detect")
    assert [(one["rle"], one["area"]) for one in call(context, "json")] == [(None, 3000)] * 2 + [(None, 200)]
    assert call(context, "overlay")[89, 40] == pytest.approx([0, 255, 0], abs=30)
    _, files = run_job(context, "coco", upload_id=upload(context, PHOTOS).id)
    assert "segmentation" not in json.loads(files["results.json"])["annotations"][0]
    with pytest.raises(SystemExit, match="Only a model of the task semantic"):
        run(f"onnx {model} --out {tmp_path}/model.onnx")


@pytest.mark.parametrize(("task", "parents"), [("parts", {CAT: DOG}), ("parts", {}), ("detect", {})])
def test_an_export_has_each_object_with_its_score(context, add_model, task, parents):
    add_model(task, parents)
    with context.database.write() as session:
        session.execute(update(tables.Image).where(tables.Image.id <= 2).values(split="test"))
    for digest in "0000", "0001":
        context.blobs.put(image_key(digest), png())
    options = {"source": "predictions", "model_id": 1, "states": None, "splits": ["test"], "refresh": False}
    result, files = finish_job(context, "export", format="coco", images=False, **options)
    *_, first, second, part = json.loads(files["annotations/instances_test.json"])["annotations"]
    assert [(one["category_id"], one["score"], one["area"]) for one in (first, second, part)] == [
        (DOG, 0.9, 3000),
        (DOG, 0.8, 3000),
        (CAT, 0.7, 200),
    ]
    assert bool(part["segmentation"]) == (task != "detect")
    assert part.get("parent_id") == (second["id"] if parents else None)
    assert ("not grouped" in str(result["notes"])) == (task == "parts" and not parents)
    assert "scores are left out" in str(finish_job(context, "export", format="yolo", images=False, **options))


def test_an_uploaded_model_keeps_its_parts_under_the_ids_of_the_project(context, add_model):
    context.blobs.put("upload", add_model("parts", {1: 7}, [(7, "Basket"), (1, "CAT")]).read_bytes())
    result, _ = finish_job(context, "model_upload", upload="upload")
    assert result["notes"] == [
        "Added these classes: Basket.",
        "These classes became parts, as in the model: cat.",
    ]
    with context.database.read() as session:
        row = session.get_one(tables.Model, 2)
        assert class_parents(session, 1) == {CAT: 4}
    info = load_model(context.blobs.file(row.blob_key), "cpu").info
    assert (info.classes, info.parents) == ({4: "Basket", CAT: "cat"}, {CAT: 4})
    assert (row.task, row.detector, row.report["threshold"]) == ("parts", None, 0.5)


def suggested(context, live=(), **labels):
    def ask():
        answer = Search(context, 1, Photo(Path("none"), "0000", SIZE)).suggestions(Labels(**labels), live)
        return answer is not None and [[(one.class_id, one.box[0]) for one in answer]]

    return wait_for(ask)[0]


def test_suggestions_are_the_detections_that_no_label_answers(context, add_model):
    add_model("instance")
    assert suggested(context) == [(DOG, 10), (DOG, 70), (CAT, 80)]
    # What lies in a drawn object, or touches it, is still another.
    assert suggested(context, boxes=[Box(class_id=CAT, box=(68, 42, 130, 90))]) == [(DOG, 10), (CAT, 80)]
    assert suggested(context, boxes=[Box(class_id=DOG, box=(0, 0, 200, 100), crowd=True)]) == [(CAT, 80)]
    assert suggested(context, done_regions=[DoneRegion(box=(60, 0, 200, 100))]) == [(DOG, 10)]
    live = [Suggestion(DOG, (1, 1, 9, 9), 0.9), Suggestion(9, (2, 2, 9, 9), 0.9)]
    assert suggested(context, live)[2:] == [(CAT, 80), (9, 2)]
    with context.database.write() as session:
        session.execute(update(tables.LabelClass).where(tables.LabelClass.id == DOG).values(archived=True))
    assert suggested(context) == [(CAT, 80)]
    with context.database.write() as session:
        session.get_one(tables.LabelClass, DOG).merged_into_id = CAT
    assert suggested(context) == [(CAT, 10), (CAT, 70), (CAT, 80)]


def test_the_smaller_copies_of_an_image_count_towards_the_limit_of_suggestions(add_model):
    model = load_model(add_model("detect"), "cpu")
    photo = Photo(Path("none"), "0000", (2200, 2200))
    for longest, looked in (1, True), (200, False):
        model.info = model.info.model_copy(update={"scale": Scale(zoom=1), "longest": longest})
        assert bool(detect_boxes(None, model, photo).class_ids) == looked


def test_jobs_of_other_tasks_are_spared_torchvision():
    modules = ", ".join(f"twoclicks_worker.projects.{name}" for name in ("training_job", "foreign_models"))
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; sys.exit('torchvision' in sys.modules)"], check=True
    )


def test_a_slow_or_broken_detector_does_not_hold_up_the_editor(context, add_model, monkeypatch):
    add_model("detect")
    gate, calls = threading.Event(), []

    def fail(*arguments, **options):
        calls.append(gate.wait(30))
        raise InputError("The image is cut off.")

    monkeypatch.setattr(ObjectModel, "predict", fail)
    with context.database.write() as session:
        session.get_one(tables.Image, 1).latest_revision_id = None
    assert [answers.live(context, 1, 1) for _ in range(2)] == [{"suggestions": [], "detecting": True}] * 2
    assert answers.live(context, 2, 1) == {"suggestions": [], "detecting": False}
    gate.set()
    assert suggested(context, [Suggestion(DOG, (1, 1, 9, 9), 0.9)]) == [(DOG, 1)]
    assert calls == [True]


def test_the_job_and_the_command_tell_training_which_classes_are_parts(context, tmp_path, monkeypatch):
    def refuse(encoders, examples, classes, recipe, *rest, **options):
        raise InputError(str({classes[part]: classes[whole] for part, whole in recipe.parents.items()}))

    monkeypatch.setattr("twoclicks_worker.projects.training_job.train", refuse)
    monkeypatch.setattr("twoclicks_worker.pipeline.tasks.train", refuse)
    with context.database.write() as session:
        session.get_one(tables.LabelClass, CAT).part_of_id = DOG
    with pytest.raises(InputError, match="'cat': 'dog'"):
        finish_job(context, "training", task="parts")
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": SIZE[0], "height": SIZE[1]}],
        "categories": [{"id": 5, "name": "wheel", "part_of": 9}, {"id": 9, "name": "car"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 5, "bbox": [1, 1, 9, 9]}],
    }
    (tmp_path / "cars.zip").write_bytes(zipped({"a.png": png(), "cars.json": json.dumps(coco)}))
    with pytest.raises(SystemExit, match="'wheel': 'car'"):
        run(f"train {tmp_path}/cars.zip --task parts --out {tmp_path}/model")
