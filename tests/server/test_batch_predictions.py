"""The new forms of a prediction, and starting a job for many images."""

import base64

import pytest

from tests.server.dataset_support import laptop_only
from tests.server.support import ok, photo, refused
from twoclicks_core.batch_uploads import BatchUpload
from twoclicks_server.routes.jobs import MAX_QUEUED


def send(site, model_id, *names, **query):
    files = [("files", (name, photo(1))) for name in names]
    return site.admin.post(f"/api/models/{model_id}/batches/files", files=files, params=query)


@laptop_only
def test_overlays_and_polygons_reach_the_caller(site):
    path, file = f"/api/models/{site.add_model()}/predict", {"file": photo(1)}
    site.workers.call = lambda *_, **__: {"overlay": base64.b64encode(photo(2)).decode()}
    overlay = site.admin.post(f"{path}?format=overlay", files=file)
    assert (overlay.headers["content-type"], overlay.content) == ("image/jpeg", photo(2))
    triangle = [[0, 0], [4, 0], [0, 4]]
    polygon = {"outline": triangle, "holes": [triangle], "area": 3, "confidence": 0.5}
    masks = [{"class_id": 1, "name": "cat", "area": 3, "confidence": 0.5, "polygons": [polygon]}]
    site.workers.call = lambda *_, **__: {"width": 4, "height": 4, "masks": masks}
    assert ok(site.admin.post(f"{path}?format=polygons", files=file))["masks"] == masks


def test_a_project_is_queued_only_if_an_image_is_chosen(site):
    site.add_image()
    path = f"/api/models/{(model_id := site.add_model())}/batches"
    assert "No image" in refused(site.admin.post(path, json={"states": ["done"]}), 422)
    job = ok(site.admin.post(path, json={"splits": [None]}))
    assert (job["kind"], job["options"]["model_id"], job["options"]["format"]) == (
        "predictions",
        model_id,
        "png",
    )
    assert site.workers.sent[-1] == ("job", {"job_id": job["id"]})


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("semantic", {"format": "svg"}, "is semantic"),
        ("semantic", {"threshold": 0.5}, "is semantic"),
        ("edges", {"format": "polygons"}, "give polylines"),
        ("edges", {"threshold": 2}, "up to 1"),
        ("edges", {"format": "gif"}, "overlay"),
    ],
)
@laptop_only
def test_what_a_model_cannot_give_is_refused_at_once(site, task, options, message):
    model_id = site.add_model(task)
    assert message in refused(site.admin.post(f"/api/models/{model_id}/batches", json=options), 422)
    assert message in refused(send(site, model_id, "a.jpg", **options), 422)


def test_files_wait_under_their_names_and_a_refusal_leaves_none(site, tmp_path):
    model_id = site.add_model()
    assert "2 files are named a.jpg" in refused(send(site, model_id, "a.jpg", "../a.jpg"), 422)
    assert "Send one zip" in refused(send(site, model_id, "a.jpg", "b.ZIP"), 422)
    job = ok(send(site, model_id, "x/a.jpg", "../../y/a.jpg", format="json"))
    folder = BatchUpload(site.context.blobs, site.project_id, job["options"]["upload_id"]).unpacked(tmp_path)
    assert sorted(path.parent.name for path in folder.rglob("a.jpg")) == ["x", "y"]
    assert ok(site.admin.get(f"{site.project}/imports")) == []
    codes = [send(site, model_id, "a.jpg").status_code for _ in range(MAX_QUEUED)]
    assert codes.count(202) + 1 == len(site.blobs.children("uploads"))
    assert codes[-1] == 429
