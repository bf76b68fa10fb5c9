from datetime import timedelta

import pytest

from tests.server.support import ok, photo, refused, ring
from twoclicks_core.errors import InputError
from twoclicks_core.tables import Job, JobLog, Model, Worker, now
from twoclicks_server.routes.jobs import MAX_QUEUED


def train(site, **options):
    return site.admin.post(f"{site.project}/trainings", json={"task": "semantic", **options})


def predict(site, path, content=None):
    return site.admin.post(path, files={"file": ("new.jpg", content or photo(5))})


def add_worker(site, queue, **columns):
    with site.database.write() as session:
        session.add(Worker(name=queue, queues=[queue], device="CPU", **columns))


def test_training_needs_labels_that_the_method_reads(site):
    image_id = site.add_image()
    assert "No image has boxes" in refused(train(site), 422)
    site.save(image_id, done=True)
    refused(train(site), 422)
    site.save(image_id, boxes=[site.box()])
    assert "No image has masks" in refused(train(site, method="full-masks"), 422)
    assert "Choose one of: semantic" in refused(train(site, task="magic"), 422)
    ok(site.admin.patch(f"/api/classes/{site.cat}", json={"archived": True}))
    refused(train(site), 422)
    assert ok(site.admin.get(f"{site.project}/jobs")) == []


def test_a_job_is_given_at_once_and_says_why_it_waits(site):
    site.save(site.add_image(), boxes=[site.box()])
    response = train(site)
    job, path = ok(response), f"/api/jobs/{response.json()['id']}"
    assert (response.status_code, job["state"], job["progress"], job["model_id"]) == (202, "queued", 0, None)
    assert job["options"] == {
        "task": "semantic",
        "method": "auto",
        "preset": "fast",
        "dense_crf": False,
        "detector": None,
    }
    assert job["kind"] == "training"
    assert site.workers.sent[-1] == ("job", {"job_id": job["id"]})
    assert "No worker" in job["waiting"]

    add_worker(site, "long")
    site.change(Job, job["id"], state="running", worker="long")
    assert ok(site.admin.get(path))["waiting"] is None
    assert "another job" in ok(train(site))["waiting"]
    with site.database.write() as session:
        session.add(JobLog(job_id=job["id"], text="Fitting"))
    assert [line["text"] for line in ok(site.admin.get(f"{path}/log"))] == ["Fitting"]
    assert ok(site.admin.post(f"{path}/cancel"))["state"] == "cancelled"


def test_dense_crf_reaches_the_job_and_shows_on_the_model(site):
    site.save(site.add_image(), boxes=[site.box()])
    assert ok(train(site, dense_crf=True))["options"]["dense_crf"] is True
    plain, refined = site.add_model(), site.add_model()
    site.change(Model, refined, dense_crf=True)
    models = ok(site.admin.get(f"{site.project}/models"))
    assert {model["id"]: model["dense_crf"] for model in models} == {plain: False, refined: True}


def test_readiness_follows_saves_merges_and_deletions(site):
    def problems(**query):
        reply = ok(site.admin.get(f"{site.project}/readiness", params=query))
        return [(problem["text"].partition(",")[0], problem["blocking"]) for problem in reply["problems"]]

    both, empty = site.add_images("both.jpg", "empty.jpg")
    site.save(both, tags=[site.cat, site.dog], done=True)
    everywhere = "cat and dog are tagged on every image that is done"
    assert problems() == [(everywhere, True)]
    assert everywhere in refused(train(site), 422)
    site.save(empty, done=True)
    assert problems() == [("cat and dog are always tagged together", False)]
    ok(train(site))
    ok(site.admin.post(f"/api/classes/{site.dog}/merge", json={"into": site.cat}))
    assert problems(method="cam") == []
    assert problems(method="potts")[0][1] is True
    ok(site.admin.delete(f"/api/images/{empty}"))
    assert problems() == [("cat is tagged on every image that is done", True)]
    assert "Choose one of" in refused(site.admin.get(f"{site.project}/readiness?method=magic"), 422)


def test_only_so_many_trainings_wait(site):
    site.save(site.add_image(), boxes=[site.box()])
    assert [train(site).status_code for _ in range(MAX_QUEUED + 1)] == [202] * MAX_QUEUED + [429]


def test_a_photo_reaches_the_worker_and_is_not_kept(site):
    model_id, seen = site.add_model(), []
    site.workers.on_call = lambda _, kwargs: seen.append(site.blobs.get(kwargs["upload_key"]))
    reply = ok(predict(site, f"/api/models/{model_id}/predict"))
    assert (reply["model_id"], reply["masks"][0]["rle"]) == (model_id, ring())
    assert reply["classes"][1] == {"id": site.dog, "name": "dog", "index": 2}
    png = predict(site, f"/api/models/{model_id}/predict?format=png")
    assert (png.headers["content-type"], png.content) == ("image/png", photo(0, format="PNG"))
    assert seen == [photo(5)] * 2
    assert not site.blobs.children("uploads")


def test_a_bad_photo_is_refused_and_is_not_kept(site):
    def damaged(*_):
        raise InputError("The image is cut off.")

    site.workers.on_call, path = damaged, f"/api/models/{site.add_model()}/predict"
    assert "not an image" in refused(predict(site, path, b"text"), 422)
    assert refused(predict(site, path), 422) == "The image is cut off."
    assert refused(site.admin.post(path), 422) == "file: Field required."
    assert "put @ before" in refused(site.admin.post(path, data={"file": "new.jpg"}), 422)
    assert not site.blobs.children("uploads")


def test_the_stable_url_follows_promotions_and_rollbacks(site):
    first, second, third = (site.add_model() for _ in range(3))
    stable = f"{site.project}/predict"
    assert "Promote one" in refused(predict(site, stable), 404)
    for model_id in (second, first, third, third):
        model = ok(site.admin.post(f"/api/models/{model_id}/promote"))
        assert (model["promoted"], model["can_roll_back"]) == (True, model_id != second)
        assert ok(predict(site, stable))["model_id"] == model_id
    for model_id in (first, second):
        assert ok(site.admin.post(f"{site.project}/rollback", json={"task": "semantic"}))["id"] == model_id
        assert ok(predict(site, stable))["model_id"] == model_id
    refused(site.admin.post(f"{site.project}/rollback", json={"task": "semantic"}), 409)
    models = ok(site.admin.get(f"{site.project}/models"))
    assert [(model["number"], model["promoted"]) for model in models] == [(3, False), (2, True), (1, False)]
    assert not any(model["can_roll_back"] for model in models)


@pytest.mark.parametrize("alive", [True, False])
def test_status_and_system_show_which_workers_are_alive(site, alive):
    add_worker(site, "interactive", note="Downloading", seen_at=now() - timedelta(hours=0 if alive else 1))
    status, system = ok(site.admin.get("/api/status")), ok(site.admin.get("/api/system"))
    assert status["workers_alive"] == {"interactive": alive, "background": False, "long": False}
    assert status["note"] == ("Downloading" if alive else None)
    assert [(worker["device"], worker["alive"]) for worker in system["workers"]] == [("CPU", alive)]
    assert {"name": "background", "waiting": 1} in system["queues"]
