"""Exports, with their jobs run in this process."""

import json
from types import SimpleNamespace

import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest

from tests.server.dataset_support import bring, by_stem, laptop_only, pets, result_of, take
from tests.server.support import HEIGHT, WIDTH, ok, photo, refused, ring
from twoclicks_core.masks import Mask, Rle
from twoclicks_core.tables import Model
from twoclicks_worker.pipeline.pseudo_labels import PseudoLabel


def documents(archive):
    return [json.loads(archive.read(name)) for name in archive.namelist() if name.endswith(".json")]


def objects(archive):
    """(class name, area) of each, in order."""
    return sorted(
        ({row["id"]: row["name"] for row in document["categories"]}[one["category_id"]], one["area"])
        for document in documents(archive)
        for one in document["annotations"]
    )


def test_an_export_imports_to_the_same_labels_and_splits(site):
    bring(site, pets())
    turned = PIL.Image.Exif()
    turned[PIL.ExifTags.Base.Orientation] = 6
    [image] = site.upload(("ring.jpg", photo(4, (HEIGHT, WIDTH), exif=turned)))
    site.save(image["id"], masks=[{"class_id": site.dog, "rle": ring()}])
    site.add_images("unlabelled.jpg")
    result, archive = take(site)
    assert result["images"] == 4
    assert "Left out, as they have no labels: 1 of the chosen images." in result["notes"]
    [name] = [name for name in archive.namelist() if "ring" in name]
    with PIL.Image.open(archive.open(name)) as upright:
        assert (upright.size, dict(upright.getexif())) == ((WIDTH, HEIGHT), {})
    again = bring(site, {name: archive.read(name) for name in archive.namelist()}, "preview")
    assert (again["images"], again["new_images"], again["skipped"]) == (4, 0, [])
    assert (again["splits"]["val"], again["conflicts"]) == (1, 0)


def test_images_are_chosen_by_state_and_split(site):
    bring(site, pets())
    site.save(site.add_image(), boxes=[site.box()])
    assert take(site, splits=["val"])[0]["images"] == 1
    assert take(site, splits=["val", None])[0]["images"] == 2
    assert take(site, states=["done"])[0]["images"] == 3
    result, archive = take(site, states=["started"], images=False)
    assert not [name for name in archive.namelist() if name.endswith(".jpg")]
    assert "not done" in result["notes"][0]


def test_renaming_and_archiving_never_renumber_classes(site):
    site.save(site.add_image(), boxes=[site.box(site.dog)], done=True)
    [before] = documents(take(site)[1])
    ok(site.admin.patch(f"/api/classes/{site.cat}", json={"name": "zebra", "archived": True}))
    [after] = documents(take(site)[1])
    assert [row["name"] for row in after["categories"]] == ["zebra", "dog"]
    assert after["annotations"] == before["annotations"]


def test_a_box_data_set_becomes_one_of_masks_with_an_object_for_each_box(site, monkeypatch):
    def fill_boxes(_encoders, example, class_ids, *_):
        indices, instances = np.zeros((2, HEIGHT, WIDTH), np.uint16)
        for number, box in enumerate(example.labels.boxes, 1):
            x0, y0, x1, y1 = map(int, box.box)
            indices[y0:y1, x0:x1], instances[y0:y1, x0:x1] = class_ids.index(box.class_id) + 1, number
        return PseudoLabel(indices, instances, indices > 9, 1)

    monkeypatch.setattr("twoclicks_worker.projects.pseudo_label_job.train_completer", lambda *_, **__: None)
    monkeypatch.setattr("twoclicks_worker.projects.pseudo_label_job.label_example", fill_boxes)
    imported = bring(site, pets(), classes={"bird": site.cat}, export={"format": "coco"})
    assert result_of(site, ok(site.admin.get(f"/api/jobs/{imported['export_job_id']}")))["images"] == 3
    assert objects(take(site, source="pseudo_labels")[1]) == [("cat", 64), ("cat", 200), ("cat", 256)]

    image_id = by_stem(site)["a"]["id"]
    site.save(image_id, boxes=site.labels(image_id)["boxes"], masks=[{"class_id": site.dog, "rle": ring()}])
    result, archive = take(site, source="pseudo_labels", splits=["train"])
    drawn = Mask.from_rle(Rle(**ring())).to_array()
    assert objects(archive) == [("cat", 64), ("cat", (~drawn[4:20, 4:20]).sum()), ("dog", drawn.sum())]
    assert any("changed after" in note for note in result["notes"])


def test_predictions_carry_the_projects_classes(site, monkeypatch):
    from twoclicks_worker.pipeline.model import Model as WorkerModel

    site.add_image()
    indices = np.zeros((HEIGHT, WIDTH), np.uint16)
    indices[:2, :5] = 1
    model = WorkerModel(SimpleNamespace(task="semantic"), None)
    monkeypatch.setattr(WorkerModel, "predict_with_sureness", lambda *_, **__: (indices, None))
    monkeypatch.setattr("twoclicks_worker.pipeline.tasks.load_model", lambda *_: model)
    site.change(Model, model_id := site.add_model(), classes=[{"id": site.dog, "name": "dog"}])
    assert objects(take(site, source="predictions", model_id=model_id)[1]) == [("dog", 10)]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"format": "cityscapes"}, "format"),
        ({"splits": ["val"]}, "No image"),
        ({"source": "pseudo_labels"}, "no pseudo-labels"),
        ({"source": "predictions"}, "model_id"),
        ({"source": "predictions", "model_id": 1}, "boundaries"),
        ({"source": "predictions", "model_id": 2}, "no model 2"),
    ],
)
@laptop_only
def test_what_cannot_be_exported_is_refused_at_once(site, body, words):
    site.add_image()
    site.add_model("edges")
    site.change(Model, site.add_model(), project_id=site.add_project("Other")["id"])
    assert words in refused(site.admin.post(f"{site.project}/exports", json={"format": "voc"} | body), 422)


def test_a_reviewer_handles_exports_but_not_the_jobs_of_admins(site):
    site.save(site.add_image(), boxes=[site.box()], done=True)
    reviewer, route = site.member("rita", "reviewer"), f"{site.project}/exports"
    refused(reviewer.post(route, json={"format": "voc", "source": "pseudo_labels", "refresh": True}), 403)
    job = ok(reviewer.post(route, json={"format": "voc"}))
    refused(reviewer.get(f"/api/jobs/{job['id']}/download"), 409)
    assert ok(reviewer.post(f"/api/jobs/{job['id']}/cancel"))["state"] == "cancelled"
    archive = ok(site.admin.post(f"{site.project}/archive"))
    refused(reviewer.get(f"/api/jobs/{archive['id']}/download"), 403)
    assert [row["id"] for row in ok(reviewer.get(f"{site.project}/jobs?kind=export"))] == [job["id"]]


def test_an_export_of_labels_alone_fetches_no_image(site):
    site.save(site.add_image(), boxes=[site.box()], done=True)
    assert take(site, images=False)[0]["images"] == 1
    assert not list(site.context.settings.data.glob("copies/images/*/*"))
