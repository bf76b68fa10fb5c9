import pytest

from tests.server.support import PASSWORD, URL, ok, photo, refused
from twoclicks_server import gate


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
    body = b" " * (gate.MAX_AUTH_BYTES + 1)
    response = site.client().post("/api/auth/login", content=body if declared else iter([body]))
    assert "limit of 16 kB" in refused(response, 413)


def test_uploads_have_their_own_limit(site, monkeypatch):
    monkeypatch.setattr(gate, "MAX_JSON_BYTES", 10)
    site.add_image()
    refused(site.admin.put("/api/images/1/labels", json={"tags": [site.cat]}), 413)
    monkeypatch.setattr(gate, "MAX_UPLOAD_BYTES", 1024)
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
        (b'{"name": "\\ud800"}', "application/json", "name: "),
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
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert site.admin.get("/api/projects").headers["cache-control"] == "no-store"


def test_openapi_describes_every_reply(site):
    for path, operations in ok(site.client().get("/openapi.json"))["paths"].items():
        for operation in operations.values():
            assert ("security" in operation) != path.startswith("/api/auth/")
            [(status, reply)] = [each for each in operation["responses"].items() if each[0].startswith("2")]
            assert status == "204" or any(kind.get("schema") for kind in reply["content"].values()), path
            assert "4XX" in operation["responses"]
