"""Access that ends in the middle of a request."""

import asyncio
from contextlib import contextmanager

import pytest

from tests.server.dataset_support import laptop_only
from tests.server.support import ok, photo
from twoclicks_core.tables import Job
from twoclicks_server import escort, file_responses


@pytest.fixture(params=["removed", "demoted", "shut out", "still a member"])
def ada(request, site, monkeypatch):
    """Her client. `ada.change()` makes the change, and `ada.refusal` is the status that she then gets."""
    monkeypatch.setattr(escort, "RECHECK_SECONDS", 0)
    ada = site.member("Ada", "admin")
    ada.refusal, ada.change = {
        "removed": (404, lambda: ok(site.admin.delete(f"{site.project}/members/{ada.user_id}"))),
        "demoted": (403, lambda: demote(site, ada)),
        "shut out": (401, lambda: ok(site.admin.patch(f"/api/users/{ada.user_id}", json={"shut_out": True}))),
        "still a member": (None, lambda: None),
    }[request.param]
    return ada


def demote(site, client):
    ok(site.admin.put(f"{site.project}/members/{client.user_id}", json={"role": "annotator"}))


def exchange(site, request, parts=(), after_first_part=lambda: None, *, leaves=False):
    """The app's messages. The test client cannot step in between a body's parts, so this plays server."""
    messages, waiting, seen, gone = [], list(parts), [], asyncio.Event()

    async def passed_a_part():
        seen.append(True)
        if len(seen) == 2:
            await asyncio.to_thread(after_first_part)
            if leaves:
                gone.set()

    async def receive():
        if not waiting:
            await gone.wait()
            return {"type": "http.disconnect"}
        await passed_a_part()
        return {"type": "http.request", "body": waiting.pop(0), "more_body": bool(waiting)}

    async def send(message):
        messages.append(message)
        await passed_a_part()

    scope = {"type": "http", "method": request.method, "path": request.url.path, "query_string": b""}
    scope["headers"] = [(name.lower(), value) for name, value in request.headers.raw]
    site.portal.call(site.app, scope, receive, send)
    return messages


CONTENT = bytes(5 * 2**20)


@pytest.fixture
def download(site, monkeypatch):
    """The address of a job's file, which must be closed as soon as it is no longer being sent."""
    site.add_model()
    site.blobs.put("downloads/1/file", CONTENT)
    site.change(Job, 1, result={"file": {"key": "downloads/1/file", "name": "file"}})
    reading, events, replies, make = type(site.blobs).reading, [], [], file_responses.download

    @contextmanager
    def watched(*arguments):
        try:
            with reading(*arguments) as file:
                yield file
        finally:
            events.append("closed")

    def kept(*arguments):
        replies.append(make(*arguments))  # So that no garbage collection closes it.
        return replies[-1]

    monkeypatch.setattr(type(site.blobs), "reading", watched)
    monkeypatch.setattr(file_responses, "download", kept)
    yield "/api/jobs/1/download"
    assert events == ["closed"]


def test_a_download_ends_when_its_client_leaves(site, download):
    *_, last = exchange(site, site.admin.build_request("GET", download), leaves=True)
    assert last["more_body"]


def test_a_download_is_cut_short(site, ada, download):
    start, *parts = exchange(site, ada.build_request("GET", download), (), ada.change)
    assert start["status"] == 200
    if ada.refusal:
        assert [part["more_body"] for part in parts] == [True]
    else:
        assert b"".join(part["body"] for part in parts) == CONTENT


def test_an_upload_adds_nothing(site, ada):
    request = ada.build_request("POST", f"{site.project}/images", files={"files": ("a.jpg", photo())})
    body = request.read()
    start, _ = exchange(site, request, [body[:200], body[200:]], ada.change)
    assert start["status"] == (ada.refusal or 200)
    assert site.names() == ([] if ada.refusal else ["a.jpg"])


@laptop_only
def test_an_upload_to_predict_starts_no_job(site, ada):
    address = f"/api/models/{site.add_model()}/batches/files"
    body = (request := ada.build_request("POST", address, files={"files": ("a.jpg", photo())})).read()
    start, _ = exchange(site, request, [body[:200], body[200:]], ada.change)
    assert start["status"] == (ada.refusal or 202)


def test_a_wait_for_the_model_gives_nothing(site, ada):
    site.workers.on_call = lambda *_: ada.change()
    reply = ada.get(f"/api/models/{site.add_model()}/predictions/{site.add_image()}")
    is_member = ada.refusal in (None, 403)
    assert reply.status_code == (200 if is_member else ada.refusal)
    assert ("masks" in reply.json()) == is_member
