from datetime import timedelta

import pytest
from sqlalchemy import update

from tests.server.other_server import other_server
from tests.server.support import PASSWORD, URL, at_once, ok, refused
from twoclicks_core.tables import Base, Image, Link, Token, now
from twoclicks_server import accounts, throttle


def api(link):
    assert link.startswith(f"{URL}/#/join/")
    return f"/api/auth/links/{link.rpartition('/')[2]}"


def join(browser, link, name="Ada"):
    return browser.post(api(link), json={"name": name, "password": PASSWORD})


def invite(site, role="reviewer", by=None):
    return ok((by or site.admin).post(f"{site.project}/invitations", json={"role": role}))


def log_in(browser, name, password):
    return browser.post("/api/auth/login", json={"name": name, "password": password})


def test_the_first_link_makes_the_admin_once(fresh_site):
    browser = fresh_site.client()
    earlier, link = (accounts.first_admin_link(fresh_site.database, URL) for _ in range(2))
    assert ok(browser.get("/api/auth/session")) == {"user": None, "needs_setup": True, "sso": False}
    assert ok(browser.get(api(link)))["kind"] == "setup"
    assert "at least 8" in refused(browser.post(api(link), json={"name": "Ada", "password": "short"}), 422)
    assert "name" in refused(browser.post(api(link), json={"password": PASSWORD}), 422)

    response = join(browser, link)
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    user = {"id": 1, "name": "Ada", "is_admin": True}
    assert ok(browser.get("/api/auth/session")) == {"user": user, "needs_setup": False, "sso": False}
    for used in (link, earlier):
        refused(join(fresh_site.client(), used, "Bob"), 404)
    assert accounts.first_admin_link(fresh_site.database, URL) is None


def test_an_admin_made_for_a_token_has_no_password_until_the_link_sets_one(site):
    for password in ("", "admin"):
        refused(log_in(site.client(), "admin", password), 401)
    assert ok(join(site.client(), accounts.first_admin_link(site.database, URL)))["id"] == 1
    assert ok(site.admin.get("/api/auth/session"))["user"]["name"] == "Ada"


def test_no_secret_is_stored_as_it_is(site):
    browser = site.client()
    ok(join(browser, invite(site)["url"]))
    token = ok(browser.post("/api/tokens", json={"name": "script"}))["token"]
    secrets = [PASSWORD, token, *browser.cookies.values(), invite(site)["url"].rpartition("/")[2]]
    refused(log_in(browser, PASSWORD, "typed in the wrong field"), 401)
    with site.database.read() as session:
        stored = repr(
            [tuple(row) for table in Base.metadata.sorted_tables for row in session.execute(table.select())]
        )
    assert "$argon2id$" in stored
    assert not [secret for secret in secrets if secret in stored]


def test_signing_in_ignores_case_and_does_not_tell_which_names_exist(site):
    site.member("Ada")
    wrong_password, wrong_name = log_in(site.client(), "Ada", "no"), log_in(site.client(), "Eve", PASSWORD)
    assert refused(wrong_password, 401) == refused(wrong_name, 401)
    assert ok(log_in(site.client(), " ADA ", PASSWORD))["name"] == "Ada"


def test_signing_out_ends_the_session_on_the_server(site):
    site.member("Ada")
    browser = site.signed_in("Ada")
    copy = site.client(cookies=dict(browser.cookies))
    ok(copy.get("/api/projects"))
    ok(browser.post("/api/auth/logout"))
    refused(copy.get("/api/projects"), 401)


def test_an_idle_session_lapses_but_a_token_does_not(site):
    program = site.member("Ada")
    browser = site.signed_in("Ada")
    with site.database.write() as session:
        session.execute(update(Token).values(last_used_at=now() - timedelta(days=31)))
    refused(browser.get("/api/projects"), 401)
    ok(program.get("/api/projects"))


def test_wrong_passwords_are_throttled_for_a_while(site, monkeypatch):
    site.member("Ada")
    site.member("Bob")
    browser = site.client()
    statuses = [reply.status_code for reply in at_once(*[lambda: log_in(browser, "Ada", "wrong")] * 8)]
    assert sorted(statuses) == [401] * 5 + [429] * 3
    response = log_in(browser, "ada", PASSWORD)
    assert "Try again in" in refused(response, 429)
    assert 0 < int(response.headers["retry-after"]) <= 60
    ok(log_in(browser, "Bob", PASSWORD))
    ok(log_in(site.client(client=("another desk", 1)), "Ada", PASSWORD))
    monkeypatch.setattr(throttle, "WINDOW", timedelta(0))
    ok(log_in(browser, "Ada", PASSWORD))


def test_one_address_is_throttled_across_names(site):
    browser = site.client()
    assert [log_in(browser, f"user {n}", "wrong").status_code for n in range(31)] == [401] * 30 + [429]


@pytest.mark.parametrize(
    ("first", "neighbour", "stranger"),
    [
        ("2001:db8::1", "2001:db8::f:2", "2001:db8:0:1::1"),
        ("::ffff:192.0.2.1", "192.0.2.1", "::ffff:192.0.2.2"),
    ],
)
def test_one_subscribers_addresses_count_together(site, first, neighbour, stranger):
    for _ in range(throttle.TRIES_A_NAME):
        refused(log_in(site.client(client=(first, 1)), "Ada", "wrong"), 401)
    refused(log_in(site.client(client=(neighbour, 1)), "Ada", "wrong"), 429)
    refused(log_in(site.client(client=(stranger, 1)), "Ada", "wrong"), 401)


def test_all_servers_count_wrong_passwords_together(site):
    site.member("Ada")
    with other_server(site) as other:
        for browser in [site.client(), other.client()] * 2 + [site.client()]:
            refused(log_in(browser, "Ada", "wrong"), 401)
        refused(log_in(other.client(), "Ada", PASSWORD), 429)


def test_guessing_links_or_the_current_password_is_throttled(site, monkeypatch):
    monkeypatch.setattr(throttle, "TRIES_AN_ADDRESS", 3)
    link = api(invite(site)["url"])
    assert [site.client().get(link).status_code for _ in range(4)] == [200] * 4
    assert [site.client().get(f"{link}{n}").status_code for n in range(4)] == [404] * 3 + [429]
    ada = site.client(site.member("Ada").headers["Authorization"].split()[1], client=("her desk", 1))
    body = {"current": "wrong", "new": "a new one"}
    assert [ada.post("/api/me/password", json=body).status_code for _ in range(4)] == [422] * 3 + [429]


def test_someone_who_is_shut_out_has_no_way_in_and_keeps_their_name_on_their_work(site):
    program, image_id = site.member("Ada", "admin"), site.add_image()
    browser, account = site.signed_in("Ada"), f"/api/users/{program.user_id}"
    ok(program.post(f"{site.project}/queue/next", json={}))
    site.save(image_id, by=program, tags=[site.cat])
    links = invite(site, by=program)["url"], ok(site.admin.post(f"{account}/reset-link"))["url"]

    assert ok(site.admin.patch(account, json={"shut_out": True}))["shut_out"]
    for client in program, browser:
        refused(client.get("/api/projects"), 401)
    assert "shut out" in refused(log_in(browser, "Ada", PASSWORD), 403)
    for link in links:
        refused(join(site.client(), link, "Ada again"), 404)
    refused(site.admin.post(f"{account}/reset-link"), 409)
    refused(site.admin.put(f"{site.project}/members/{program.user_id}", json={"role": "annotator"}), 409)
    assert ok(site.admin.get(f"/api/images/{image_id}/history"))[0]["user_name"] == "Ada"
    with site.database.read() as session:
        assert session.get_one(Image, image_id).leased_by_id is None

    ok(site.admin.patch(account, json={"shut_out": False}))
    refused(program.get("/api/projects"), 401)
    assert ok(site.signed_in("Ada").get("/api/projects")) == []
    assert "yourself" in refused(site.admin.patch("/api/users/1", json={"shut_out": True}), 409)


def test_changing_the_password_signs_out_other_browsers(site):
    site.member("Ada")
    here, there = site.signed_in("Ada"), site.signed_in("Ada")
    assert "wrong" in refused(here.post("/api/me/password", json={"current": "no", "new": "a new one"}), 422)
    ok(here.post("/api/me/password", json={"current": PASSWORD, "new": "a new one"}))
    ok(here.get("/api/projects"))
    refused(there.get("/api/projects"), 401)
    refused(log_in(there, "Ada", PASSWORD), 401)
    ok(log_in(there, "Ada", "a new one"))


def test_the_newest_reset_link_sets_a_password_once(site):
    user_id = site.member("Ada").user_id
    old_session, browser = site.signed_in("Ada"), site.client()
    replaced, link = (ok(site.admin.post(f"/api/users/{user_id}/reset-link"))["url"] for _ in range(2))
    refused(browser.get(api(replaced)), 404)
    assert ok(browser.get(api(link)))["user_name"] == "Ada"
    assert ok(browser.post(api(link), json={"password": "a new one"}))["id"] == user_id
    refused(old_session.get("/api/projects"), 401)
    refused(browser.post(api(link), json={"password": "yet another"}), 404)
    ok(log_in(site.client(), "Ada", "a new one"))


def test_a_token_is_shown_once_and_can_be_revoked(site):
    made = ok(site.admin.post("/api/tokens", json={"name": "script"}))
    program = site.client(made["token"])
    ok(program.get("/api/projects"))
    listed = ok(site.admin.get("/api/tokens"))[-1]
    assert (listed["name"], listed["token"]) == ("script", None)
    ok(program.get("/api/projects"))
    assert ok(site.admin.get("/api/tokens"))[-1]["last_used_at"] == listed["last_used_at"] is not None
    ok(site.admin.delete(f"/api/tokens/{made['id']}"))
    refused(program.get("/api/projects"), 401)


def test_an_invitation_admits_one_person(site):
    link = invite(site)["url"]
    shown = ok(site.client().get(api(link)))
    assert (shown["kind"], shown["project_name"], shown["role"]) == ("invitation", "Pets", "reviewer")
    replies = at_once(*[lambda name=name: join(site.client(), link, name) for name in ("Ada", "Bob", "Cy")])
    assert sorted(reply.status_code for reply in replies) == [200, 404, 404]
    assert sorted(row["role"] for row in ok(site.admin.get(f"{site.project}/members"))) == [
        "admin",
        "reviewer",
    ]
    assert ok(site.admin.get(f"{site.project}/invitations")) == []


def test_someone_with_an_account_signs_in_to_accept(site):
    site.member("Ada", "admin", site.add_project("Other")["id"])
    link = invite(site)["url"]
    assert "taken" in refused(join(site.client(), link, "ADA"), 409)
    ok(site.admin.post(api(link), json={}))  # Trying the link does not use it up.
    browser = site.signed_in("Ada")
    ok(browser.post(api(link), json={}))
    assert ok(browser.get(site.project))["role"] == "reviewer"
    ok(browser.post(api(invite(site, "annotator")["url"]), json={}))
    assert ok(browser.get(site.project))["role"] == "reviewer"


@pytest.mark.parametrize(
    "end", ["expires", "revoked", "inviter removed", "inviter demoted", "project deleted"]
)
def test_an_invitation_ends(site, end):
    inviter = site.member("Bob", "admin")
    invitation, membership = invite(site, by=inviter), f"{site.project}/members/{inviter.user_id}"
    {
        "expires": lambda: site.change(Link, invitation["id"], expires_at=now()),
        "revoked": lambda: ok(site.admin.delete(f"/api/invitations/{invitation['id']}")),
        "inviter removed": lambda: ok(site.admin.delete(membership)),
        "inviter demoted": lambda: ok(site.admin.put(membership, json={"role": "annotator"})),
        "project deleted": lambda: ok(site.admin.delete(site.project)),
    }[end]()
    assert "ask for a new one" in refused(join(site.client(), invitation["url"]), 404)


def test_a_role_changes_at_once(site):
    ada = site.member("Ada")
    membership = f"{site.project}/members/{ada.user_id}"
    ok(site.admin.put(membership, json={"role": "admin"}))
    ok(ada.patch(site.project, json={"name": "Hers"}))
    refused(ada.put(f"{site.project}/members/1", json={"role": "annotator"}), 409)
    ok(site.admin.delete(membership))
    refused(ada.get(site.project), 404)
