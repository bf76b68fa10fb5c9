"""Imports, with their jobs run in this process."""

import base64
import errno
import json
import shutil
import tempfile
import time
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import event, select

from tests.server.dataset_support import (
    bring,
    by_stem,
    coco,
    keys,
    laptop_only,
    pets,
    result_of,
    server_path,
    stage,
    start,
    take,
    zipped,
)
from tests.server.support import HEIGHT, WIDTH, ok, photo, refused, ring
from twoclicks_core import blobs, jobs, outages
from twoclicks_core.blobs import FolderStore
from twoclicks_core.formats.index_png import VOID, encode_indices
from twoclicks_core.tables import Image, ImageClass, Job, LabelClass, LabelRevision, now
from twoclicks_worker.projects import import_job, import_writing
from twoclicks_worker.projects.leftovers import remove_leftovers
from twoclicks_worker.projects.live_model import LiveModel
from twoclicks_worker.projects.toolkit import make_encoders
from twoclicks_worker.vision.progress import Progress

CAT = [("Cat", [4, 4, 16, 16])]


class KilledError(BaseException):
    pass


def everything(site):
    """The project's rows, and the service's images."""
    with site.database.read() as session:
        tables = Image, ImageClass, LabelClass, LabelRevision
        rows = [session.execute(select(table.__table__)).all() for table in tables]
    return rows, keys(site, "images"), keys(site, "pictures")


def before_call(monkeypatch, owner, name, number, action):
    real, calls = getattr(owner, name), []

    def call(*arguments):
        calls.append(None)
        if len(calls) == number:
            action()
        return real(*arguments)

    monkeypatch.setattr(owner, name, call)


def kill():
    raise KilledError


def test_a_preview_says_what_the_files_hold_and_changes_nothing(site):
    site.upload(("here.jpg", photo(3)))
    before = everything(site)
    found = bring(site, {"pets.zip": zipped(pets())}, "preview")
    assert (found["format"], found["images"], found["new_images"], found["conflicts"]) == ("coco", 3, 2, 0)
    assert found["classes"] == [
        {"name": "Cat", "count": 1, "class_id": site.cat},
        {"name": "bird", "count": 2, "class_id": None},
    ]
    assert (found["kinds"], found["splits"]) == ({"boxes": 2}, {"train": 2, "val": 1})
    assert everything(site) == before


def test_an_import_keeps_folders_and_splits_and_speaks_only_for_its_classes(site):
    result = bring(site, pets())
    bird = result["classes"][1]["class_id"]
    assert [row["name"] for row in ok(site.admin.get(site.project))["classes"]] == ["cat", "dog", "bird"]
    images = by_stem(site)
    assert images["a"]["name"].endswith("day/a.jpg")
    assert (images["a"]["state"], images["a"]["class_ids"]) == ("done", [site.cat, bird])
    assert [(images[key]["split"], images[key]["held_out"]) for key in "ab"] == [
        ("train", False),
        ("val", True),
    ]
    assert images["empty"]["nothing_here"]
    assert site.names(split="VAL") == [images["b"]["name"]]
    labels = site.labels(images["a"]["id"])
    assert [box["box"] for box in labels["boxes"]] == [[4, 4, 20, 20], [30, 10, 38, 18]]
    assert labels["done_class_ids"] == [site.cat, bird]
    assert site.admin.get(f"/api/images/{images['a']['id']}/original").content == photo(1)
    assert site.admin.get(f"/api/images/{images['a']['id']}/thumbnail").is_success


def test_a_second_run_adds_nothing_and_brings_back_no_deleted_image(site):
    route = stage(site, {"pets.zip": zipped(pets())})
    body = {"classes": {"bird": "new"}, "existing": "replace"}
    result_of(site, ok(site.admin.post(f"{route}/run", json=body)))
    ok(site.admin.delete(f"/api/images/{by_stem(site)['b']['id']}"))
    before = everything(site)
    again = result_of(site, ok(site.admin.post(f"{route}/run", json=body)))
    assert (again["new_images"], again["labelled"], again["conflicts"]) == (0, 0, 0)
    assert ["deleted" in line for line in again["skipped"]] == [True]
    assert everything(site) == before


def test_classes_are_mapped_or_skipped(site):
    bring(site, pets(), classes={"Cat": site.dog, "bird": "skip"})
    images = by_stem(site)
    assert images["a"]["class_ids"] == [site.dog]
    assert site.labels(images["b"]["id"])["done_class_ids"] == [site.dog]
    assert len(ok(site.admin.get(site.project))["classes"]) == 2
    assert "no class 'cow'" in site.work(start(site, pets(), classes={"cow": "skip"}))["error"]
    theirs = site.add_project("Other")["classes"][0]["id"]
    refused(site.admin.post(f"{stage(site, {})}/run", json={"classes": {"Cat": theirs}}), 422)


def test_labels_that_come_later_replace_a_persons_work_only_if_asked(site):
    drawn, bare, tagged = site.add_images("drawn.jpg", "sub/bare.jpg", "tagged.jpg")
    site.save(drawn, boxes=[site.box(site.dog)])
    site.save(tagged, tags=[site.dog])
    files = {"labels.json": coco({"drawn.jpg": CAT, "bare.jpg": CAT, "tagged.jpg": CAT})}
    result = bring(site, files)
    assert (result["new_images"], result["labelled"], result["kept"]) == (0, 2, 1)
    assert result["skipped"] == ["drawn.jpg: The project keeps its own, which differ: boxes."]
    assert [site.image(key)["class_ids"] for key in (drawn, bare)] == [[site.dog], [site.cat]]
    # No one has said that the tags are complete.
    assert (site.image(tagged)["class_ids"], site.labels(tagged)["done"]) == ([site.cat, site.dog], False)

    assert bring(site, files, existing="replace")["labelled"] == 1
    assert site.image(drawn)["class_ids"] == [site.cat]
    old = ok(site.admin.get(f"/api/images/{drawn}/history"))[1]
    assert ok(site.admin.get(f"/api/images/{drawn}/history/{old['id']}"))["boxes"] == [site.box(site.dog)]
    assert site.admin.put(f"/api/images/{drawn}/labels", json={"revision": 1}).status_code == 409


@laptop_only
def test_a_format_that_says_crowds_can_unmark_them(site):
    image_id = site.add_image()
    site.save(image_id, boxes=[{"class_id": site.cat, "box": [4, 4, 20, 20], "crowd": True}])
    files = {"labels.json": coco({"a.jpg": CAT})}
    assert bring(site, files)["kept"] == 1
    bring(site, files, existing="replace")
    assert site.labels(image_id)["boxes"] == [{"class_id": site.cat, "box": [4, 4, 20, 20]}]


@laptop_only
def test_an_object_stays_one_when_its_mask_comes_for_its_box(site):
    image_id, box = site.add_image(), {"class_id": site.cat, "box": [6, 4, 30, 20]}
    site.save(image_id, boxes=[box], done=True)
    site.add_pseudo_labels({image_id: (0.5, {site.cat: ring()})})
    export = take(site, source="pseudo_labels")[1]
    files = {name: export.read(name) for name in export.namelist()}
    assert bring(site, files)["skipped"] == ["a.jpg: The project keeps its own, which differ: boxes."]
    assert (site.labels(image_id)["boxes"], site.labels(image_id)["masks"]) == ([box], [])
    bring(site, files, existing="replace")
    masks = [{"class_id": site.cat, "rle": ring()}]
    assert (site.labels(image_id)["boxes"], site.labels(image_id)["masks"]) == ([], masks)

    site.save(image_id, boxes=[box], masks=masks, done=True)
    export = take(site)[1]
    [name] = [name for name in export.namelist() if name.endswith(".json")]
    [one] = json.loads(export.read(name))["annotations"]
    assert (one["bbox"], one["area"]) == ([6, 4, 24, 16], 24 * 16 - 10 * 4)


@pytest.mark.parametrize(("images", "masks"), [("JPEGImages", "SegmentationClass"), ("images", "masks")])
@laptop_only
def test_images_with_void_pixels_are_counted(site, images, masks):
    indices, files = np.zeros((HEIGHT, WIDTH), np.int16), {"classes.txt": b"background\ncat\n"}
    indices[4:20, 4:20] = 1
    for seed, edge in enumerate((0, VOID)):
        indices[3, 4:20] = edge
        files[f"{images}/{seed}.jpg"] = photo(seed)
        files[f"{masks}/{seed}.png"] = encode_indices(indices, 1)
    result = bring(site, files)
    assert (result["labelled"], result["void_images"]) == (2, 1)
    assert ["background" in note for note in result["notes"]] == [True]


@laptop_only
def test_folders_become_tags_only_once_a_person_says_so(site):
    files = {"day1/a.jpg": photo(1), "day2/b.jpg": photo(2)}
    result = bring(site, files)
    assert (result["format"], result["classes"], site.names()) == ("images", [], list(files))
    assert "--from tags" in result["notes"][0]
    assert {row["state"] for row in by_stem(site).values()} == {"unlabelled"}
    assert bring(site, files, "preview")["format"] == "tags"
    assert bring(site, files, format="tags")["labelled"] == 2
    table = {"x/c.jpg": photo(3), "y/d.jpg": photo(4), "tags.csv": b"image,tags\nc.jpg,cat\nd.jpg,dog\n"}
    assert bring(site, table)["labelled"] == 2


def test_a_killed_import_leaves_no_embedded_image_behind(site, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    shape = {"label": "cat", "shape_type": "rectangle", "points": [[1, 1], [9, 9]]}
    document = {"shapes": [shape], "imagePath": "a.jpg", "imageData": base64.b64encode(photo(1)).decode()}
    job = start(site, {"a.json": json.dumps(document).encode()})
    before_call(monkeypatch, import_job, "store_image", 1, kill)
    with pytest.raises(KilledError):
        site.work(job)
    assert not list(tmp_path.iterdir())
    assert len(list(site.context.settings.data.glob("work/**/a.jpg"))) == 1
    ok(site.admin.post(f"/api/jobs/{job['id']}/cancel"))
    remove_leftovers(site.context)
    assert not [*site.context.settings.data.glob("work/*"), *keys(site, "scratch")]


def test_a_save_made_while_the_import_writes_is_kept(site, monkeypatch):
    image_id, plan = site.add_image(), import_writing.Batch.plan

    def plan_then_save(*arguments):
        plan(*arguments)
        if not site.image(image_id)["revision"]:
            site.save(image_id, boxes=[site.box(site.dog)])

    monkeypatch.setattr(import_writing.Batch, "plan", plan_then_save)
    job = start(site, {"labels.json": coco({"a.jpg": CAT})})
    result_of(site, job)
    assert site.labels(image_id)["boxes"] == [site.box(site.dog)]
    assert "a.jpg" in ok(site.admin.get(f"/api/jobs/{job['id']}/log"))[-1]["text"]


def test_each_skipped_record_is_named_without_the_servers_paths(site):
    missing = {f"gone-{number}.jpg": CAT for number in range(120)}
    files = {"a.jpg": photo(1), "twin.jpg": photo(1), "cut.png": photo(2, format="PNG")[:200]}
    job = start(
        site, files | {"labels.json": coco({"a.jpg": CAT, "cut.png": CAT, "twin.jpg": CAT} | missing)}
    )
    result = result_of(site, job)
    assert (result["images"], result["skipped_count"], len(result["skipped"])) == (1, 122, 100)
    text = site.admin.get(f"/api/jobs/{job['id']}/download").text
    assert all(name in text for name in ("cut.png", "twin.jpg", *missing))
    assert server_path(site) not in text


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"bad.zip": zipped({"../out.jpg": photo(1)})}, "out.jpg"),
        ({"bad.zip": b"no zip"}, "bad.zip"),
        ({"1.zip": zipped({"a.jpg": photo(1)}), "2.zip": zipped({"a.jpg": photo(2)})}, "another a.jpg"),
        ({}, "no files"),
    ],
)
def test_a_bad_upload_is_refused_by_name(site, files, words):
    before, error = everything(site), site.work(start(site, files))["error"]
    assert words in error
    assert server_path(site) not in error
    assert everything(site) == before


def test_uploaded_names_stay_in_their_folder(site):
    route = stage(site, {"../../../a.jpg": photo(1), "photos\\b.JPG": photo(2)})
    assert "too long" in refused(site.admin.post(f"{route}/files", files={"files": ("é" * 128, b"")}), 422)
    refused(site.admin.post(f"{route}/files", files={"file": ("c.jpg", b"")}), 422)
    job = ok(site.admin.post(f"{route}/run"))
    refused(site.admin.delete(route), 409)
    result_of(site, job)
    assert site.names() == ["a.jpg", "photos/b.JPG"]
    other = site.add_project("Other")["id"]
    refused(site.admin.post(f"/api/projects/{other}/imports/{job['options']['import_id']}/run"), 404)


def test_a_file_with_the_name_of_a_folder_is_refused(site):
    route = stage(site, {"a.jpg": photo(1)})
    # A folder store finds out at once, and S3 when a worker lays the files out.
    reply = site.admin.post(f"{route}/files", files={"files": ("a.jpg/c.jpg", photo(2))})
    error = (
        site.work(ok(site.admin.post(f"{route}/run")))["error"] if reply.is_success else refused(reply, 422)
    )
    assert error.startswith("a.jpg")
    assert "Rename it" in error


def test_a_large_import_reaches_s3_in_parts(site, monkeypatch):
    monkeypatch.setattr(import_job, "WAITING_BYTES", 1)
    stored = []
    before_call(monkeypatch, import_job, "store_image", 3, lambda: stored.extend(keys(site, "images")))
    assert bring(site, pets())["new_images"] == len(keys(site, "images")) == 3
    assert len(stored) == (0 if isinstance(site.blobs, FolderStore) else 2)


@pytest.mark.parametrize("end", ["cancelled", "killed"])
def test_an_import_that_is_cut_short_leaves_nothing(site, monkeypatch, end):
    before, job = everything(site), start(site, pets())

    def cut_short():
        ok(site.admin.post(f"/api/jobs/{job['id']}/cancel"))
        if end == "killed":
            kill()

    before_call(monkeypatch, import_job, "store_image", 3, cut_short)
    if end == "killed":
        with pytest.raises(KilledError):
            site.work(job)
    else:
        assert site.work(job)["state"] == "cancelled"
    assert everything(site) == before
    remove_leftovers(site.context)
    assert not [*site.context.settings.data.glob("work/*"), *keys(site, "scratch")]


def test_an_import_that_is_killed_as_it_writes_goes_on_on_another_machine(site, monkeypatch):
    monkeypatch.setattr(import_job, "ROWS_A_WRITE", 1)
    before_call(monkeypatch, import_writing.Batch, "write", 2, kill)
    job = start(site, pets(), existing="replace")
    with pytest.raises(KilledError):
        site.work(job)
    refused(site.admin.post(f"/api/jobs/{job['id']}/cancel"), 409)
    with site.database.write() as session:
        jobs.Attempt(job["id"], 1).fail(session, "The system killed the job.")
    [first] = by_stem(site).values()
    site.save(first["id"], tags=[site.dog])
    remove_leftovers(site.context)
    for local in "work", "copies":
        shutil.rmtree(site.context.settings.data / local, ignore_errors=True)
    assert result_of(site, job)["new_images"] == len(site.names()) == 3
    assert site.image(first["id"])["class_ids"] == [site.dog]


@laptop_only
def test_an_import_waits_out_a_full_disk_and_repeats_no_write_that_worked(site, monkeypatch):
    image_id, write, tries = site.add_image(), import_job._write, []

    def write_on_a_full_disk(*arguments):
        tries.append(None)
        if len(tries) > jobs.MAX_ATTEMPTS + 1:
            return write(*arguments)
        if len(tries) > jobs.MAX_ATTEMPTS:
            write(*arguments)
            site.save(image_id, boxes=[site.box(site.dog)])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(outages, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(import_job, "_write", write_on_a_full_disk)
    result_of(site, start(site, {"labels.json": coco({"a.jpg": CAT})}, existing="replace"))
    assert (site.image(image_id)["revision"], site.image(image_id)["class_ids"]) == (2, [site.dog])


@laptop_only
def test_staged_files_are_flushed_before_they_are_the_only_copy(site, monkeypatch):
    flushed = []
    monkeypatch.setattr(blobs, "flush", lambda path, *_: flushed.append(path.name))
    route = stage(site, {"labels/a.txt": b"", "more.zip": zipped({"images/a.jpg": photo(1)})})
    assert {"a.txt", "labels", "more.zip", "files"} <= set(flushed)
    site.work(ok(site.admin.post(f"{route}/preview")))
    assert {"a.jpg", "images"} <= set(flushed)


def test_a_large_import_writes_in_short_transactions_of_few_statements(site, monkeypatch):
    monkeypatch.setattr(import_job, "ROWS_A_WRITE", 20)
    files = {f"{number}.png": photo(number, (8, 8), "PNG") for number in range(60)}
    job = start(site, files | {"labels.json": coco(dict.fromkeys(files, CAT), size=(8, 8))})
    counts, statements = [], []
    before_call(monkeypatch, import_writing.Batch, "write", 3, lambda: counts.append(len(site.names())))

    def count(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(site.database.engine, "before_cursor_execute", count)
    try:
        assert result_of(site, job)["labelled"] == 60
    finally:
        event.remove(site.database.engine, "before_cursor_execute", count)
    assert counts == [40]
    assert sum("images" in text or "label_revisions" in text for text in statements) < 40


def test_val_and_test_images_do_not_teach_until_they_are_moved(site):
    bring(site, {name: file for name, file in pets().items() if "val" in name})
    assert "val or test" in refused(site.admin.post(f"{site.project}/trainings", json={}), 422)
    ok(site.admin.post(f"{site.project}/pseudo-labels"))
    body = {"action": "split", "split": "Train", "image_ids": [by_stem(site)["b"]["id"]]}
    ok(site.admin.post(f"{site.project}/images/bulk", json=body))
    assert (by_stem(site)["b"]["split"], by_stem(site)["b"]["held_out"]) == ("train", False)
    ok(site.admin.post(f"{site.project}/trainings", json={}))


def test_neither_a_training_nor_the_live_model_reads_val_images(site, monkeypatch):
    taught = []

    def train(_encoders, examples, *_, **__):
        taught.extend(example.name for example in examples)
        kill()

    monkeypatch.setattr("twoclicks_worker.projects.training_job.train", train)
    monkeypatch.setattr("twoclicks_worker.projects.live_model.live_samples", lambda *_: None)
    bring(site, pets() | {"val/unlabelled.jpg": photo(5)})
    with pytest.raises(KilledError):
        site.work(ok(site.admin.post(f"{site.project}/trainings", json={"task": "boundary"})))
    assert sorted(taught) == site.names(split="train") != []

    images = by_stem(site)
    for image in images.values():
        site.change(Image, image["id"], prepared=True)
    live = LiveModel(site.context, make_encoders(site.context, Progress()), site.project_id)
    live.refit()
    assert set(live.lessons) == {images["a"]["id"], images["empty"]["id"]}


def test_uploads_and_downloads_are_removed_once_they_are_old(site, monkeypatch):
    stage(site, {}), stage(site, {})
    waiting = start(site, pets())
    for key in "uploads/lost", "uploads/used", "downloads/2/file", "downloads/3/file", "downloads/4/part":
        site.blobs.put(key, b"")
    with site.database.write() as session:
        for state, days in ("done", 8), ("done", 6), ("cancelled", 0):
            result, ended = {"file": {}, "images": 1}, now() - timedelta(days)
            job = Job(project_id=1, state=state, finished_at=ended, result=result)
            session.add(job)
        job.options = {"upload": "uploads/used"}
    old, entry = set(keys(site, "uploads")) - {"uploads/used"}, type(site.blobs).entry

    def aged(store, key):
        found = entry(store, key)
        return replace(found, modified=time.time() - 25 * 3600) if found and key in old else found

    monkeypatch.setattr(type(site.blobs), "entry", aged)
    fresh = stage(site, {})
    remove_leftovers(site.context)
    kept = [row["id"] for row in ok(site.admin.get(f"{site.project}/imports"))]
    assert kept == [fresh.rpartition("/")[2], waiting["options"]["import_id"]]
    assert len(site.blobs.children("uploads")) == 2
    assert site.blobs.children("downloads") == ["downloads/3"]
    assert ok(site.admin.get("/api/jobs/2"))["result"] == {"images": 1}
    assert "7 days" in refused(site.admin.get("/api/jobs/2/download"), 404)
