import errno
import json
from types import SimpleNamespace
from unittest.mock import Mock

import psycopg
import pytest
from sqlalchemy import exc

from tests.server.dataset_support import bring, laptop_only
from tests.server.other_server import other_server
from tests.server.support import PASSWORD, URL, ok, photo, refused
from twoclicks_core.errors import UnavailableError
from twoclicks_core.outages import DatabaseBusyError
from twoclicks_core.tables import Job, Token
from twoclicks_server import body_limits, throttle

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    "host", ["labels.test:8000", "LABELS.test", "localhost:9", "127.0.0.1", "[::1]:8000"]
)
def test_the_public_name_and_loopback_names_are_served(site, host):
    ok(site.admin.get("/api/projects", headers={"Host": host}))


@pytest.mark.parametrize("host", ["other.test", "labels.test.other.test", "localhost.other.test:8000", ""])
def test_other_names_are_told_what_to_do(site, host):
    for path in ("/", "/api/auth/session", "/api/projects"):
        assert "--url" in refused(site.admin.get(path, headers={"Host": host}), 400)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "http://labels.test:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_site_cannot_write_with_the_cookie(site, headers):
    site.member("Ada")
    browser, body = site.signed_in("Ada"), {"name": "bird"}
    del browser.headers["Origin"]
    refused(browser.post(f"{site.project}/classes", json=body, headers=headers), 403)
    refused(browser.post("/api/auth/login", json={"name": "Ada", "password": PASSWORD}, headers=headers), 403)
    ok(site.admin.post(f"{site.project}/classes", json=body, headers=headers))


def test_a_page_is_refused_once_its_cookie_is_another_users(site):
    ada, bob = site.member("Ada"), site.member("Bob")
    browser = site.signed_in("Bob")
    refused(browser.get(site.project, headers={"X-User-Id": str(ada.user_id)}), 401)
    ok(browser.get(site.project, headers={"X-User-Id": str(bob.user_id)}))


def test_a_proxy_may_change_the_host(site):
    site.member("Ada")
    browser = site.signed_in("Ada")
    headers = {"Host": "127.0.0.1:8000", "Cookie": "=".join(*browser.cookies.items())}
    ok(browser.post(f"{site.project}/classes", json={"name": "bird"}, headers=headers))


def test_sign_in_is_checked_before_the_body_is_read(site):
    read = []

    def body():
        read.append(True)
        yield b"x"

    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    for client in (site.client(), site.client("not a token")):
        response = client.post(f"{site.project}/images", content=body(), headers=headers)
        assert "Bearer" in refused(response, 401)
        refused(client.get("/api/no-such-route"), 401)
    assert not read


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_over_the_limit_is_refused(site, declared):
    body = b" " * (body_limits.MAX_AUTH_BYTES + 1)
    response = site.client().post("/api/auth/login", content=body if declared else iter([body]))
    assert "limit of 16 kB" in refused(response, 413)


def test_uploads_have_their_own_limit(site, monkeypatch):
    monkeypatch.setattr(body_limits, "MAX_AUTH_BYTES", 10)
    monkeypatch.setattr(body_limits, "MAX_JSON_BYTES", 10)
    site.add_image()
    refused(site.admin.put("/api/images/1/labels", json={"tags": [site.cat]}), 413)
    monkeypatch.setattr(body_limits, "MAX_UPLOAD_BYTES", 1024)
    response = site.admin.post(f"{site.project}/images", files={"files": ("a.jpg", photo())})
    assert "fewer files" in refused(response, 413)


@pytest.mark.parametrize(
    ("content", "content_type", "words"),
    [
        (b"{", "application/json", "not valid JSON"),
        (b'{"name": "a"}', "application/x-www-form-urlencoded", "Content-Type: application/json"),
        (b"{}", "application/json", "name: Field required."),
        (b'{"name": "a", "clases": []}', "application/json", "clases: Extra inputs"),
        (b'{"name": "a", "classes": ["ok", " "]}', "application/json", "classes[1]: "),
        (b'{"name": "a\\nb"}', "application/json", "line breaks"),
        (b'{"name": "\xed\xa0\x80"}', "application/json", "UTF-8"),
        ('{"name": "a"}'.encode("utf-16-le"), "application/json", "UTF-8"),
        (b"[" * 33 + b"]" * 33, "application/json", "nested over 32"),
    ],
)
def test_a_malformed_body_gets_a_sentence(site, content, content_type, words):
    response = site.admin.post("/api/projects", content=content, headers={"Content-Type": content_type})
    assert words in refused(response, 422)


def test_a_crash_is_json_and_shows_no_details(site):
    site.workers.on_call = lambda *_: 1 / 0
    client = site.client(site.admin.headers["Authorization"].split()[1], raise_server_exceptions=False)
    response = client.post(f"/api/images/{site.add_image()}/masks", json={"prompts": [{"box": [0, 0, 9, 9]}]})
    assert "zero" not in refused(response, 500)


def test_the_page_is_public_with_a_strict_policy(site):
    page, script = site.client().get(URL), site.client().get("/static/lib/api.js")
    assert page.headers["content-type"].startswith("text/html")
    assert script.headers["content-type"].startswith("text/javascript")
    assert script.headers["cache-control"] == "no-cache"
    assert "default-src 'none'; script-src 'self';" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert "strict-transport-security" not in page.headers
    for reply in site.admin.get("/api/projects"), site.client().get("/api/projects"):
        assert reply.headers["cache-control"] == "no-store"
        assert "sandbox" in reply.headers["content-security-policy"]
        assert reply.headers["cross-origin-resource-policy"] == "same-origin"


def test_https_gets_a_host_cookie_and_is_kept_to(site):
    site.member("Ada")
    with other_server(site, url="https://labels.test") as secure:
        browser = secure.client()
        reply = browser.post("/api/auth/login", json={"name": "Ada", "password": PASSWORD})
        cookie, *attributes = reply.headers["set-cookie"].split("; ")
        assert cookie.startswith("__Host-")
        assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/"} <= set(attributes)
        assert reply.headers["strict-transport-security"] == "max-age=31536000"
        assert browser.get("/").headers["cross-origin-opener-policy"] == "same-origin"
        path, body = f"{site.project}/classes", {"name": "bird"}
        refused(browser.post(path, json=body, headers={"Origin": "http://labels.test"}), 403)
        ok(browser.post(path, json=body))


@pytest.mark.parametrize("picture", ["thumbnail", "preview", "full", "tiles/0/0/0", "original"])
def test_a_picture_is_cached_only_for_the_sign_in_that_fetched_it(site, picture):
    headers = site.admin.get(f"/api/images/{site.add_image()}/{picture}").headers
    assert headers["cache-control"].startswith("private")
    assert {"Cookie", "Authorization"} <= set(headers["vary"].split(", "))


@laptop_only
def test_people_can_read_and_download_when_nothing_can_be_written(site, monkeypatch, caplog):
    image = f"/api/images/{site.add_image()}"
    site.change(Token, 1, last_used_at=None)
    full = exc.OperationalError("", {}, psycopg.errors.DiskFull())
    for error, path in (DatabaseBusyError("Busy."), image), (full, f"{image}/original"):
        monkeypatch.setattr(site.database, "write", Mock(side_effect=error))
        assert site.admin.get(path).status_code == 200
    assert f"user 1 fetched '{image}/original'" in caplog.text


def test_probes_need_no_particular_host(site):
    assert site.client().get("/healthz", headers={"Host": "192.0.2.7:8000"}).status_code == 200


def test_a_flood_slows_only_its_sender(site, monkeypatch):
    ada, bob = site.member("Ada"), site.member("Bob")
    with other_server(site, rate_limit=3) as strict:
        ada, bob = (strict.client(one.headers["Authorization"].split()[1]) for one in (ada, bob))
        clock = SimpleNamespace(monotonic=lambda: 1)
        monkeypatch.setattr(throttle, "time", clock)
        assert [ada.get(site.project).status_code for _ in range(4)] == [200] * 3 + [429]
        assert ada.get(site.project).headers["retry-after"] == "60"
        assert [strict.client("wrong").get(site.project).status_code for _ in range(4)] == [401] * 3 + [429]
        ok(bob.get(site.project))
        clock.monotonic = lambda: 61
        ok(ada.get(site.project))


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (exc.OperationalError("SELECT secret", {}, psycopg.OperationalError()), "database cannot be reached"),
        (exc.TimeoutError(), "too busy"),
        (exc.OperationalError("", {}, psycopg.errors.DiskFull()), "disk is full"),
        (OSError(errno.ENOSPC, "No space left"), "disk is full"),
        (UnavailableError("The store is away."), "store is away"),
    ],
)
def test_an_outage_says_to_try_again_wherever_it_is_met(site, monkeypatch, error, words):
    def fail(*_):
        raise error

    async def fail_later(*_):
        raise error

    path, body = f"/api/images/{site.add_image()}/masks", b'{"prompts": [{"box": [0, 0, 9, 9]}]}'
    site.workers.on_call = fail
    for place, failure in (None, None), ("escort.run_guards", fail_later), ("gate.identify", fail):
        if place:
            monkeypatch.setattr(f"twoclicks_server.{place}", failure)
        reply = site.admin.post(path, content=iter([body]), headers=JSON)
        assert words in refused(reply, 503)
        assert reply.headers["retry-after"] == "5"


@pytest.mark.parametrize("escape", [r"\u0000", r"\ud800", r"\uDFFF", r"\\\udc00", r"\ud83d\ud83d\ude00"])
def test_what_is_not_text_is_refused_in_any_field(site, escape):
    comments = f"/api/images/{site.add_image()}/comments"
    for path, body in [
        (comments, '{"x": 1, "y": 1, "text": "a@"}'),
        ("/api/auth/login", '{"name": "a@", "password": "a"}'),
        ("/api/auth/login", '{"name": "a", "password": "a@"}'),
        ("/api/projects", '{"name": "a", "@": 1}'),
    ]:
        reply = site.admin.post(path, content=body.replace("@", escape), headers=JSON)
        assert "Text cannot hold" in refused(reply, 422)


def test_what_only_looks_like_it_is_kept(site):
    text = '\\u0000 \\ud800 \N{GRINNING FACE} "' + "[{:," * 40 + "\\"
    body = json.dumps({"x": 1, "y": 1, "text": text})
    assert (
        ok(site.admin.post(f"/api/images/{site.add_image()}/comments", content=body, headers=JSON))["text"]
        == text
    )


def test_a_nul_is_refused_in_an_address_and_dropped_from_a_file_name(site):
    for path in f"{site.project}/images?name=a%00", "/api/auth/links/%00", "/static/%00":
        assert "NUL" in refused(site.admin.get(path), 422)
    assert site.names(name="%00") == []
    form = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a%b.jpg"\r\n\r\n%b\r\n--x--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    ok(site.admin.post(f"{site.project}/images", content=form % (b"\0", photo()), headers=headers))
    assert site.names() == ["a.jpg"]


def test_what_is_not_text_in_a_file_is_stored_as_a_replacement(site):
    files = {
        "data.yaml": rb'names: ["a\0b\udc80"]',
        "images/a.jpg": photo(),
        "labels/a.txt": b"0 .5 .5 .2 .2",
    }
    assert "a b\ufffd" in json.dumps(bring(site, files, "preview"), ensure_ascii=False)
    bring(site, files)
    assert ok(site.admin.get(site.project))["classes"][-1]["name"] == "a b\ufffd"
    site.change(Job, 1, error="a\0b\udc80", result={"name": "\udc80"})
    assert ok(site.admin.get("/api/jobs/1"))["result"] == {"name": "\ufffd"}
    assert ok(site.admin.get("/api/jobs/1"))["error"] == "a\ufffdb\ufffd"


def test_openapi_describes_every_reply(site):
    for path, operations in ok(site.client().get("/openapi.json"))["paths"].items():
        for operation in operations.values():
            assert ("security" in operation) != path.startswith("/api/auth/")
            [(status, reply)] = [each for each in operation["responses"].items() if each[0][0] in "23"]
            assert status in ("204", "303") or any(
                kind.get("schema") for kind in reply["content"].values()
            ), path
            assert "4XX" in operation["responses"]
