"""Single sign-on, against a provider on this machine."""

import base64
import hashlib
import socket
from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc.jwk import RSAKey

from tests.server.dataset_support import laptop_only
from tests.server.other_server import other_server
from tests.server.support import PASSWORD, URL, ok, refused
from tests.support.provider import HTTP, running_provider
from twoclicks_server import accounts, throttle


@pytest.fixture(scope="module")
def running():
    with running_provider() as provider:
        yield provider


@pytest.fixture(autouse=True)
def provider(running, fresh_site, monkeypatch):
    for name, value in running.register(URL).items():
        monkeypatch.setattr(fresh_site.app.state.settings, name, value)
    return running


def secret_of(address):
    return address.rpartition("/")[2]


def invitation(site):
    return secret_of(ok(site.admin.post(f"{site.project}/invitations", json={"role": "reviewer"}))["url"])


def start(browser, **body):
    return ok(browser.post("/api/auth/sso", json=body))["url"]


def authorize(address, subject):
    """The callback's address, once this person has signed in at the provider."""
    return HTTP.post(address, data={"sub": subject}).headers["location"]


def finish(browser, callback):
    """Where in the page the browser ends up."""
    reply = browser.get(callback, follow_redirects=False)
    assert reply.status_code == 303, reply.text
    assert reply.headers["location"].startswith(f"{URL}/")
    return reply.headers["location"].removeprefix(URL)


def sign_on(browser, subject, **body):
    return finish(browser, authorize(start(browser, **body), subject))


def who(browser):
    user = ok(browser.get("/api/auth/session"))["user"]
    return user and user["name"]


def test_an_invitation_ties_a_sign_on_to_a_new_account(site, provider):
    provider.name("7", "Ada Lovelace")
    browser, link = site.client(), invitation(site)
    assert sign_on(browser, "7", place="/account") == "/?sso=unknown#/account"
    assert who(browser) is None

    assert sign_on(browser, "7", link=link) == "/#/"
    assert ok(browser.get(site.project))["role"] == "reviewer"
    refused(browser.post("/api/auth/sso", json={"link": link}), 404)
    provider.name("7", "Renamed")
    later = site.client()
    assert sign_on(later, "7", place="/projects/1?name=a%20b") == "/#/projects/1?name=a%20b"
    assert who(later) == "Ada Lovelace"
    assert "no password" in refused(
        later.post("/api/me/password", json={"current": "", "new": PASSWORD}), 409
    )
    refused(later.delete("/api/me/sso"), 409)


@laptop_only
def test_the_same_name_or_subject_elsewhere_is_someone_else(site, provider, monkeypatch):
    provider.name("admin", "admin")
    browser = site.client()
    assert sign_on(browser, "admin") == "/?sso=unknown#/"
    sign_on(browser, "admin", link=invitation(site))
    assert ok(browser.get("/api/auth/session"))["user"] == {"id": 2, "name": "admin 2", "is_admin": False}
    with running_provider() as other:
        for name, value in other.register(URL).items():
            monkeypatch.setattr(site.app.state.settings, name, value)
        assert sign_on(site.client(), "admin") == "/?sso=unknown#/"


def test_the_first_admin_needs_no_password(fresh_site):
    browser, late = fresh_site.client(), fresh_site.client()
    link = secret_of(accounts.first_admin_link(fresh_site.database, URL))
    too_late = authorize(start(late, link=link), "eve")
    sign_on(browser, "grace", link=link)
    session = ok(browser.get("/api/auth/session"))
    assert (session["user"]["is_admin"], session["needs_setup"]) == (True, False)
    assert accounts.first_admin_link(fresh_site.database, URL) is None
    assert finish(late, too_late) == f"/?sso=link#/join/{link}"


def test_connecting_takes_the_password_and_a_sign_on_that_is_free(site):
    site.member("Ada")
    sign_on(site.client(), "bob", link=invitation(site))
    browser = site.signed_in("Ada")

    def connect(subject):
        address = ok(browser.post("/api/me/sso", json={"current": PASSWORD}))["url"]
        return finish(browser, authorize(address, subject))

    refused(browser.post("/api/me/sso", json={"current": "wrong"}), 422)
    assert connect("bob") == "/?sso=taken#/account"
    assert connect("ada") == "/#/account"
    elsewhere = site.client()
    sign_on(elsewhere, "ada")
    assert who(elsewhere) == who(site.signed_in("Ada")) == "Ada"
    ok(browser.delete("/api/me/sso"))
    assert who(elsewhere) is None
    assert sign_on(elsewhere, "ada") == "/?sso=unknown#/"


def test_a_reset_link_replaces_every_earlier_way_in(site):
    user_id = site.member("Ada").user_id
    old, browser = site.signed_in("Ada"), site.client()

    def reset():
        return secret_of(ok(site.admin.post(f"/api/users/{user_id}/reset-link"))["url"])

    sign_on(browser, "ada", link=reset())
    assert (who(browser), who(old)) == ("Ada", None)
    refused(old.post("/api/auth/login", json={"name": "Ada", "password": PASSWORD}), 401)
    ok(old.post(f"/api/auth/links/{reset()}", json={"password": PASSWORD}))
    assert sign_on(browser, "ada") == "/?sso=unknown#/"


def test_someone_who_is_shut_out_stays_out_even_with_an_invitation(site):
    browser = site.client()
    sign_on(browser, "ada", link=invitation(site))
    ok(site.admin.patch("/api/users/2", json={"shut_out": True}))
    for body in {}, {"link": invitation(site)}:
        assert sign_on(browser, "ada", **body).startswith("/?sso=shut-out#")
    assert who(browser) is None


@laptop_only
def test_only_the_browser_that_began_a_sign_in_can_finish_it_and_only_once(site):
    sign_on(site.client(), "eve", link=invitation(site))
    eve, victim = site.client(), site.client()
    callback = authorize(start(eve), "eve")
    assert finish(victim, callback) == "/?sso=expired"
    state = dict(parse_qsl(urlsplit(start(victim)).query))["state"]
    assert finish(victim, callback) == "/?sso=expired"
    # A code that was made for another sign-in has that one's nonce.
    stolen = dict(parse_qsl(urlsplit(authorize(start(site.client()), "eve")).query))["code"]
    assert finish(victim, f"/api/auth/sso/callback?state={state}&code={stolen}") == "/?sso=provider#/"
    assert who(victim) is None

    replay = site.client(cookies=dict(eve.cookies))
    assert finish(eve, callback) == "/#/"
    assert finish(replay, callback) == "/?sso=provider#/"
    refused(victim.post("/api/auth/sso", json={}, headers={"Origin": "http://other.test"}), 403)


def test_another_server_finishes_it_with_the_verifier_and_a_new_key(site, provider):
    browser = site.client()
    sign_on(browser, "ada", link=invitation(site))
    provider.storage.jwk = RSAKey.generate_key(2048)
    browser.cookies.clear()
    address = start(browser)
    with other_server(site) as other:
        assert finish(other.client(cookies=dict(browser.cookies)), authorize(address, "ada")) == "/#/"
    # This provider does not check PKCE itself.
    challenge = base64.urlsafe_b64encode(hashlib.sha256(provider.verifiers[-1].encode()).digest()).rstrip(
        b"="
    )
    assert f"code_challenge={challenge.decode()}&code_challenge_method=S256" in address
    assert provider.verifiers[-1] not in address


@pytest.mark.parametrize("place", ["//other.test", "https://other.test", "\r\nLocation: x", "é" * 3000])
@laptop_only
def test_the_way_back_stays_in_the_page(site, place):
    assert sign_on(site.client(), "ada", link=invitation(site), place=place).startswith("/#")


@laptop_only
def test_a_stranger_cannot_keep_saves_waiting(site, monkeypatch):
    monkeypatch.setattr(throttle, "SIGN_ONS_AN_ADDRESS", 3)
    monkeypatch.setattr(throttle, "TRIES_AN_ADDRESS", 1)
    browser = site.client()
    assert sign_on(browser, "eve") == "/?sso=unknown#/"
    monkeypatch.setattr(site.database, "write", None)
    assert [sign_on(browser, "eve") for _ in range(2)] == ["/?sso=throttled#/"] * 2
    refused(browser.post("/api/auth/sso", json={}), 429)


@laptop_only
def test_a_provider_that_refuses_or_is_away_leaves_passwords_working(site, monkeypatch, caplog):
    site.member("Ada")
    browser, settings = site.client(), site.app.state.settings
    denial = HTTP.post(start(browser), data={"action": "deny"}).headers["location"]
    assert finish(browser, denial) == "/?sso=denied#/"
    monkeypatch.setattr(settings, "oidc_client_secret", "a mistyped secret")
    assert sign_on(browser, "ada") == "/?sso=provider#/"
    assert "invalid_client" in caplog.text
    assert "mistyped" not in caplog.text
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(settings, "oidc_issuer", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "provider cannot be reached" in refused(browser.post("/api/auth/sso", json={}), 503)
    site.signed_in("Ada")
