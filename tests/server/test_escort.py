"""Access that ends in the middle of a request."""

import asyncio

import pytest

from tests.server.support import ok, photo
from twoclicks_core.tables import Job
from twoclicks_server import escort


@pytest.fixture(params=["removed", "shut out", "still a member"])
def ada(request, site, monkeypatch):
    """Her client. `ada.change()` makes the change, and `ada.refusal` is the status that she then gets."""
    monkeypatch.setattr(escort, "RECHECK_SECONDS", 0)
    ada = site.member("Ada", "admin")
    ada.refusal, ada.change = {
        "removed": (404, lambda: ok(site.admin.delete(f"{site.project}/members/{ada.user_id}"))),
        "shut out": (401, lambda: ok(site.admin.patch(f"/api/users/{ada.user_id}", json={"shut_out": True}))),
        "still a member": (None, lambda: None),
    }[request.param]
    return ada


def exchange(site, request, parts=(), after_first_part=lambda: None):
    """The app's messages. The test client cannot step in between a body's parts, so this plays server."""
    messages, waiting, seen = [], list(parts), []

    async def passed_a_part():
        seen.append(True)
        if len(seen) == 2:
            await asyncio.to_thread(after_first_part)

    async def receive():
        if not waiting:
            await asyncio.Future()
        await passed_a_part()
        return {"type": "http.request", "body": waiting.pop(0), "more_body": bool(waiting)}

    async def send(message):
        messages.append(message)
        await passed_a_part()

    scope = {"type": "http", "method": request.method, "path": request.url.path, "query_string": b""}
    scope["headers"] = [(name.lower(), value) for name, value in request.headers.raw]
    site.portal.call(site.app, scope, receive, send)
    return messages


def test_a_download_is_cut_short(site, ada):
    site.add_model()
    site.blobs.put("downloads/1/file", content := bytes(5 * 2**20))
    site.change(Job, 1, result={"file": {"key": "downloads/1/file", "name": "file"}})
    start, *parts = exchange(site, ada.build_request("GET", "/api/jobs/1/download"), (), ada.change)
    assert start["status"] == 200
    if ada.refusal:
        assert [part["more_body"] for part in parts] == [True]
    else:
        assert b"".join(part["body"] for part in parts) == content


def test_an_upload_adds_nothing(site, ada):
    request = ada.build_request("POST", f"{site.project}/images", files={"files": ("a.jpg", photo())})
    body = request.read()
    start, _ = exchange(site, request, [body[:200], body[200:]], ada.change)
    assert start["status"] == (ada.refusal or 200)
    assert site.names() == ([] if ada.refusal else ["a.jpg"])


def test_a_wait_for_the_model_gives_nothing(site, ada):
    site.workers.on_call = lambda *_: ada.change()
    reply = ada.get(f"/api/models/{site.add_model()}/predictions/{site.add_image()}")
    assert reply.status_code == (ada.refusal or 200)
    assert ("masks" in reply.json()) != bool(ada.refusal)
