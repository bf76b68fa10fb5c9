"""Each form of a prediction, from the job, a call and the command. The model sees red and blue."""

import base64
import csv
import json
import zipfile
from io import BytesIO, StringIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from sqlalchemy import update

from tests.support.commands import run
from tests.support.orientations import stored_turned
from twoclicks_core import job_parts, jobs, tables
from twoclicks_core.batch_uploads import BatchUpload
from twoclicks_core.blobs import image_key
from twoclicks_core.errors import InputError
from twoclicks_core.reply_forms import FORMS
from twoclicks_worker import sharing
from twoclicks_worker.context import RunningJob
from twoclicks_worker.job_process import perform
from twoclicks_worker.pipeline.boundaries.outputs import LineOutput
from twoclicks_worker.pipeline.model import Model, ModelInfo
from twoclicks_worker.pipeline.outputs import Wanted
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.projects import answers
from twoclicks_worker.projects.prediction_job import run_predictions
from twoclicks_worker.vision.boundaries.fusion import Lines
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.head import Head
from twoclicks_worker.vision.networks import Networks

CLASSES = {2: "=cat", 3: "007", 1: "猫"}
INDICES = np.zeros((60, 90), np.uint16)
INDICES[25:55, 5:40] = 1
INDICES[35:45, 15:30] = 0
INDICES[5:15, 70:85] = INDICES[58, 88] = INDICES[38:42, 20:24] = 1
INDICES[30:55, 55:80] = 2
PICTURE = Image.fromarray(np.uint8([[90, 90, 90], [250, 90, 90], [90, 90, 250]])[INDICES])
SURENESS = np.tile(np.uint8([255, 153]).repeat(45), (60, 1))


def encoded(format="PNG", **options):
    PICTURE.save(file := BytesIO(), format, **options)
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def pixels(content):
    return np.asarray(Image.open(BytesIO(content)), int)


def table(content):
    return list(csv.DictReader(StringIO(content.decode("utf-8-sig"), "")))


@pytest.fixture(autouse=True)
def model(context, monkeypatch):
    """The file of model 1."""

    def see(self, encoders, photo, keep):
        red, _, blue = np.moveaxis(photo.pixels(photo.size) > 170, 2, 0)
        return np.uint16(np.where(red, 1, 2 * blue)), SURENESS

    monkeypatch.setattr(Model, "predict_with_sureness", see)
    monkeypatch.setattr(Networks, "is_installed", lambda *_: True)
    info = ModelInfo(task="semantic", method="auto", preset="fast", seed=0, classes=CLASSES, scale=Scale())
    context.blobs.put("model", Model(info, Head(4, 384)).to_bytes())
    with context.database.write() as session:
        session.add(tables.Job(project_id=1, state="done"))
        session.flush()
        names = {"task": "semantic", "method": "auto", "preset": "fast", "blob_key": "model"}
        classes = [{"id": class_id, "name": name} for class_id, name in CLASSES.items()]
        session.add(tables.Model(project_id=1, job_id=1, classes=classes, report={}, **names))
        session.get_one(tables.LabelClass, 3).color = "#00ff00"
    return context.blobs.file("model")


def run_job(context, format="png", **options):
    """Its result, and the files in its zip."""
    options = {"model_id": 1, "format": format, "threshold": None, "states": None, "splits": None} | options
    with context.database.write() as session:
        session.add(job := tables.Job(project_id=1, kind="predictions", options=options))
        session.flush()
        attempt = jobs.claim(session, job.id)
    run_predictions(context, RunningJob(context.database, attempt))
    with context.database.read() as session:
        result = session.get_one(tables.Job, job.id).result
    with zipfile.ZipFile(context.blobs.file(result["file"]["key"])) as archive:
        return result, {name: archive.read(name) for name in archive.namelist()}


def upload(context, files):
    staged = BatchUpload.create(context.blobs, 1)
    staged.add([("photos.zip", BytesIO(zipped(files)))])
    return staged


def call(context, format, content=None):
    context.blobs.put("photo", content or encoded())
    reply = answers.predict(context, 1, format, upload_key="photo")
    return base64.b64decode(reply[format]) if format in ("png", "overlay") else reply


def test_a_project_is_predicted_by_split_and_a_lost_or_damaged_file_costs_no_other(context):
    for number, content in enumerate([encoded(), encoded()[:150], encoded()]):
        context.blobs.put(image_key(f"{number:04}"), content)
    with context.database.write() as session:
        session.execute(update(tables.Image).where(tables.Image.id <= 5).values(split="test"))
        session.get_one(tables.Image, 5).deleted_at = tables.now()
    result, files = run_job(context, splits=["test"])
    assert files.keys() == {"a.png", "a-3.png", "classes.txt", "areas.csv"}
    assert (pixels(files["a-3.png"]) == INDICES).all()
    assert files["classes.txt"].decode().split() == ["background", *CLASSES.values()]
    assert (result["images"], result["skipped_count"]) == (2, 2)
    assert result["skipped"][0].startswith("a.jpg: The image is cut off")
    assert str(context.blobs.root) not in str(result)
    rows = table(files["areas.csv"])
    assert [[row[key] for key in ("class", "area", "count", "confidence")] for row in rows[:4]] == [
        ["'=cat", "1067", "3", "0.943"],
        ["'007", "625", "1", "0.6"],
        ["猫", "0", "0", ""],
        ["", "", "", ""],
    ]
    assert [bool(row["error"]) for row in rows] == [False] * 3 + [True] + [False] * 3 + [True]


def test_an_upload_gives_every_page_under_a_safe_name_and_is_not_kept(context):
    blank = Image.new("RGB", (90, 60))
    files = {
        "x/scan.TIF": encoded("TIFF", save_all=True, append_images=[blank]),
        "x/scan.png": encoded(),
        "x/bad.tif": b"text",
        "y/con.png": encoded(),
        "__MACOSX/x/._scan.png": b"junk",
    }
    staged = upload(context, files)
    result, files = run_job(context, "json", upload_id=staged.id)
    found = {name: len(json.loads(content)["masks"]) for name, content in files.items() if "/" in name}
    assert found == {"x/scan.json": 2, "x/scan_page2.json": 0, "x/scan-4.json": 2, "y/_con.json": 2}
    assert [line.split(":")[0] for line in result["skipped"]] == ["x/bad.tif"]
    assert staged.expires_at is None


def test_a_helper_gives_the_same_zip_and_leaves_an_image_that_it_has_no_memory_for(context, monkeypatch):
    photos = {f"{number}/é.png": encoded() if number % 3 else b"text" for number in range(9)}
    alone = run_job(context, "polygons", upload_id=upload(context, photos).id)
    see, results, seen = Model.predict_with_sureness, sharing._Owner.results, []

    def see_three(*arguments, **options):
        seen.append(arguments)
        if len(seen) > 3:
            raise MemoryError
        return see(*arguments, **options)

    def help_first(*arguments):
        with context.database.write() as session:
            helper = job_parts.join(session, "small")
        with monkeypatch.context() as patch:
            patch.setattr(Model, "predict_with_sureness", see_three)
            perform(context, "twoclicks_worker.tasks", helper)
        with context.database.read() as session:
            assert job_parts.finished(session, helper.attempt, 0)
        return results(*arguments)

    monkeypatch.setattr(sharing._Owner, "results", help_first)
    result, files = run_job(context, "polygons", upload_id=upload(context, photos).id)
    assert len(seen) > 3
    assert (result["skipped"], list(files.items())) == (alone[0]["skipped"], list(alone[1].items()))


@pytest.mark.parametrize(
    ("name", "message"), [("a.txt", "no image to predict"), ("a.jpg", "a.jpg: The file is not an image")]
)
def test_a_job_with_nothing_to_give_fails(context, name, message):
    with pytest.raises(InputError, match=message):
        run_job(context, upload_id=upload(context, {name: b"text"}).id)


def test_rle_and_polygons_hold_the_mask_with_its_hole_and_pieces(context):
    for index, mask in enumerate(call(context, "json")["masks"], 1):
        assert (
            mask["rle"]["counts"] == coco_mask.encode(np.asfortranarray(index == INDICES))["counts"].decode()
        )
    cat, dog = call(context, "polygons")["masks"]
    assert (cat["class_id"], cat["area"], dog["confidence"]) == (2, 1067, 0.6)
    pieces = {piece["area"]: piece for piece in cat["polygons"]}
    assert {area: piece["confidence"] for area, piece in pieces.items()} == {900: 1, 150: 0.6, 16: 1, 1: 0.6}
    assert sorted(map(tuple, pieces[900]["outline"])) == [(5, 25), (5, 55), (40, 25), (40, 55)]
    [hole] = pieces[900]["holes"]
    assert sorted(map(tuple, hole)) == [(15, 35), (15, 45), (30, 35), (30, 45)]


def test_an_overlay_is_upright_and_in_the_colours_of_the_project(context):
    overlay = pixels(call(context, "overlay", stored_turned(PICTURE, 6)))
    assert overlay.shape == (60, 90, 3)
    assert overlay[42, 67] == pytest.approx([54, 156, 150], abs=8)
    assert overlay[57, 47] == pytest.approx([90, 90, 90], abs=8)


def test_the_command_the_job_and_a_call_give_the_same_files(context, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos.ZIP").write_bytes(zipped(photos := {"sub/a.png": encoded()}))
    run(f"predict {model} photos.ZIP --out plain")
    assert {path.name for path in Path("plain").rglob("*.*")} == {"a.png", "classes.txt"}
    for format in "png", "json", "polygons":
        run(f"predict {model} photos.ZIP --out {format} --format {format} --csv")
        _, files = run_job(context, format, upload_id=upload(context, photos).id)
        assert {name: Path(format, name).read_bytes() for name in files} == files
        content = files[f"sub/a{FORMS[format]}"]
        reply = call(context, format)
        assert content == (reply if format == "png" else json.dumps(reply).encode())
    with pytest.raises(SystemExit, match="is semantic"):
        run(f"predict {model} photos.ZIP --out lines --format svg")


def test_boundaries_are_measured_and_drawn_at_the_threshold(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded())
    places = np.concatenate([row * 90 + np.arange(42, 52) for row in (30, 40, 50)])
    lines = Lines(
        (90, 60), places, np.uint8([255, 153, 20]).repeat(10), {2: np.uint8([0, 102, 0]).repeat(10)}
    )

    def output(format, **options):
        wanted = Wanted(format, colors={3: "#00ff00"}, **options)
        return LineOutput(Photo(tmp_path / "a.png"), CLASSES, wanted, lines, 0.3)

    assert dict(output("png").measures()) == {
        "all boundaries": (20, 2, 0.8),
        "=cat": (0, 0, None),
        "007": (10, 1, 0.4),
        "猫": (0, 0, None),
    }
    assert [folder for folder, _ in output("png").files()] == ["", "classes/1/", "classes/2/", "classes/3/"]
    record = output("json").content()
    assert (record["confidence"], [mask["confidence"] for mask in record["masks"]]) == (0.8, [0.4])
    yellow, green, dark = [255, 255, 0], [0, 255, 0], [60, 60, 60]
    for class_id, expected in (None, [yellow, green, dark]), (3, [dark, green, dark]):
        overlay = pixels(output("overlay", class_id=class_id).content())
        assert overlay[[30, 40, 50], 47] == pytest.approx(np.array(expected), abs=40)
