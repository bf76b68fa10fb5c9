"""More predictions than the workers can serve."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Event, Semaphore
from types import SimpleNamespace

import pytest
from fastapi import HTTPException

from tests.server.support import ok, photo, refused
from twoclicks_server import overload
from twoclicks_server.overload import AIM_SECONDS, FIRST_PLACES, MOST_PLACES, UPLOAD_SECONDS, Admission
from twoclicks_server.routes import assistance


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(overload, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def fill(stack, admission):
    places = []
    with suppress(HTTPException):
        while True:
            places.append(stack.enter_context(admission.admit()))
    return places


def test_the_excess_is_refused_unread_while_people_go_on_labelling(site, monkeypatch):
    monkeypatch.setattr(overload, "admission", Admission())
    image_id, model = site.add_image(), f"/api/models/{site.add_model()}"
    arrived, answer, read = Semaphore(0), Event(), []
    site.workers.on_call = lambda name, _: name == "predict" and (arrived.release(), answer.wait())

    def predict():
        return site.admin.post(f"{model}/predict", files={"file": ("new.jpg", photo(5))})

    def body():
        read.append(True)
        yield b"--x--"

    with ThreadPoolExecutor(FIRST_PLACES) as pool:
        try:
            waiting = [pool.submit(predict) for _ in range(FIRST_PLACES)]
            assert all(arrived.acquire(timeout=60) for _ in waiting)
            for path in f"{model}/predict", f"{site.project}/predict":
                form = {"Content-Type": "multipart/form-data; boundary=x"}
                response = site.admin.post(path, content=body(), headers=form)
                assert "fewer at a time" in refused(response, 429)
                assert (response.headers["Retry-After"], read) == ("1", [])
            refused(site.admin.get(f"{model}/predictions/{image_id}"), 429)
            refused(site.admin.post("/api/models/999/predict"), 404)
            assert site.save(image_id, tags=[site.cat])["revision"] == 1
            ok(site.admin.post(f"/api/images/{image_id}/masks", json={"prompts": [{"box": [1, 1, 9, 9]}]}))
        finally:
            answer.set()
    assert all(future.result().is_success for future in waiting)
    ok(predict())


def test_calls_for_masks_cannot_take_every_thread(site, monkeypatch):
    monkeypatch.setattr(assistance, "_places", Semaphore(1))
    path, body, inner = f"/api/images/{site.add_image()}/masks", {"prompts": [{"box": [1, 1, 9, 9]}]}, []
    with ThreadPoolExecutor(1) as pool:
        site.workers.on_call = lambda *_: inner.append(pool.submit(site.admin.post, path, json=body).result())
        ok(site.admin.post(path, json=body))
    assert "too busy" in refused(inner[0], 429)


@pytest.mark.parametrize(
    ("servers", "workers", "seconds_each", "expected"),
    [
        (1, 1, 0.5, AIM_SECONDS / 0.5),
        (1, 4, 0.5, 4 * AIM_SECONDS / 0.5),
        (3, 4, 0.25, 4 * AIM_SECONDS / 0.25),
        (1, 8, 0.01, MOST_PLACES),
        (1, 5, 60, 16),  # too slow for the aim, yet none may be idle
    ],
)
def test_servers_together_let_in_what_the_workers_answer_in_time(
    clock, servers, workers, seconds_each, expected
):
    admissions = [Admission() for _ in range(servers)]
    for _ in range(20):
        with ExitStack() as stack:
            places = [place for admission in admissions for place in fill(stack, admission)]
            for place in places:
                stack.enter_context(place.calling(workers))
            clock.now += len(places) * seconds_each / workers
    assert len(places) == pytest.approx(expected, rel=0.25)


def test_slow_uploads_keep_nobody_out_and_are_bounded_too(clock):
    admission = Admission()
    with ExitStack() as stack:
        counts = []
        for _ in range(6):
            counts.append(len(fill(stack, admission)))
            clock.now += UPLOAD_SECONDS
    assert (counts[:2], sum(counts)) == ([FIRST_PLACES] * 2, MOST_PLACES)
