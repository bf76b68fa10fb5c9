import json

import pytest
import safetensors.torch

from tests.server.dataset_support import laptop_only, server_path
from tests.server.support import ok, refused
from tests.server.transfer_support import MODEL_FILE, finish, untrained, upload_model
from twoclicks_worker.pipeline.tasks import load_model
from twoclicks_worker.projects.foreign_models import ForeignModel


def class_names(site):
    return [row["name"] for row in ok(site.admin.get(site.project))["classes"]]


@pytest.mark.parametrize("task", ["semantic", "boundary", "edges"])
def test_an_uploaded_model_gets_the_ids_of_classes_with_its_names(site, task, tmp_path):
    content = untrained(task, {} if task == "edges" else {1: "Dog", 2: "bird", 7: "cat"})
    job = finish(site, upload_model(site, content))
    model = ok(site.admin.get(f"/api/models/{job['model_id']}"))
    expected = [] if task == "edges" else [(site.dog, "dog"), (3, "bird"), (site.cat, "cat")]
    assert (model["task"], [(row["id"], row["name"]) for row in model["classes"]]) == (task, expected)
    assert job["result"]["notes"] == (["Added these classes: bird."] if expected else [])
    assert model["report"].get("threshold") == (None if task == "semantic" else 0.3)

    download = site.admin.get(f"/api/models/{model['id']}/file")
    assert "Pets-model-1.safetensors" in download.headers["content-disposition"]
    (path := tmp_path / "model").write_bytes(download.content)
    assert list(load_model(path, "cpu").info.classes.items()) == expected
    before, after = map(safetensors.torch.load, (content, download.content))
    assert before.keys() == after.keys()
    assert all(before[name].equal(after[name]) for name in before)


def test_a_merged_class_is_not_added_again(site):
    ok(site.admin.post(f"/api/classes/{site.dog}/merge", json={"into": site.cat}))
    assert finish(site, upload_model(site, untrained("semantic", {1: "cat", 2: "dog"})))["state"] == "done"
    assert class_names(site) == ["cat", "dog"]


def test_what_is_no_model_is_refused_at_once(site):
    newer = safetensors.torch.save({}, {"twoclicks": json.dumps({"format": 2})})
    assert "newer version" in refused(upload_model(site, newer), 422)
    for content in b"text", untrained("semantic", {1: "cat"})[:-9], safetensors.torch.save({}):
        assert "not a model" in refused(upload_model(site, content), 422)
    assert not site.blobs.children("uploads")


def test_a_model_that_cannot_be_used_adds_nothing(site):
    twins = untrained("semantic", {1: "bird", 2: "Bird"})
    not_numbers = bytearray(untrained("semantic", {1: "bird"}))
    not_numbers[-100:-92] = b"\xff" * 8
    for content, cause in (
        (twins, "two classes"),
        (bytes(not_numbers), "not numbers"),
        (MODEL_FILE, "not a model"),
    ):
        error = finish(site, upload_model(site, content))["error"]
        assert cause in error
        assert server_path(site) not in error
    assert class_names(site) == ["cat", "dog"]
    assert ok(site.admin.get(f"{site.project}/models")) == []


def while_storing(monkeypatch, action):
    """Runs `action` once, after the model's classes have been chosen."""
    store, waiting = ForeignModel.store, [action]

    def store_later(*arguments):
        while waiting:
            waiting.pop()()
        return store(*arguments)

    monkeypatch.setattr(ForeignModel, "store", store_later)


@laptop_only
def test_an_upload_that_is_cancelled_as_it_is_stored_adds_no_class(site, monkeypatch):
    job = ok(upload_model(site, untrained("semantic", {1: "bird"})))
    while_storing(monkeypatch, lambda: ok(site.admin.post(f"/api/jobs/{job['id']}/cancel")))
    assert site.work(job)["state"] == "cancelled"
    assert class_names(site) == ["cat", "dog"]


def test_a_class_that_someone_adds_during_an_upload_is_not_made_twice(site, monkeypatch):
    while_storing(monkeypatch, lambda: ok(site.admin.post(f"{site.project}/classes", json={"name": "Bird"})))
    job = finish(site, upload_model(site, untrained("semantic", {1: "bird", 2: "fish"})))
    model = ok(site.admin.get(f"/api/models/{job['model_id']}"))
    assert class_names(site) == ["cat", "dog", "Bird", "fish"]
    added = ok(site.admin.get(site.project))["classes"][2:]
    assert [row["id"] for row in model["classes"]] == [row["id"] for row in added]


@laptop_only
def test_only_a_semantic_model_is_exported_as_onnx(site):
    assert "task semantic" in refused(site.admin.post(f"/api/models/{site.add_model('edges')}/onnx"), 422)
