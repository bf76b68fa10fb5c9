"""Single sign-on in a browser. The provider is on another site, as cookies go: localhost, not 127.0.0.1."""

import pytest
from playwright.sync_api import expect

from tests.page.support import PASSWORD, button, dialog, tiny_png
from tests.support.provider import running_provider
from tests.support.service import Service


@pytest.fixture
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def service(provider, tmp_path):
    settings = {"TWOCLICKS_OIDC_ISSUER": provider.issuer, "TWOCLICKS_OIDC_CLIENT_ID": "twoclicks"}
    service = Service(tmp_path, "--no-workers", **settings).start()
    yield service
    service.stop()


def authorize(page, subject):
    page.get_by_label("Subject").fill(subject)
    button(page, "Authorize").click()


def test_a_team_signs_on_through_its_provider(service, provider, open_page, check_accessibility):
    provider.name("1", "Grace")
    page = open_page(service.url)
    heading = page.get_by_role("heading", level=1)
    page.goto(service.link)
    button(page, "Use single sign-on").click()
    authorize(page, "1")
    expect(heading).to_have_text("Projects")
    assert page.request.post("/api/projects", data={"name": "Pets"}).ok
    file = {"name": "a.png", "mimeType": "image/png", "buffer": tiny_png(0)}
    assert page.request.post("/api/projects/1/images", multipart={"files": file}).ok
    fetch_picture = "fetch('/api/images/1/thumbnail').then((reply) => reply.blob().then(() => reply.status))"
    assert page.evaluate(fetch_picture) == 200

    button(page, "Sign out").click()
    expect(heading).to_have_text("Sign in")
    assert page.evaluate(fetch_picture) == 401
    page.goto("/#/projects/1/classes")
    button(page, "Sign in with single sign-on").click()
    authorize(page, "a stranger")
    expect(page.get_by_text("No account here uses that sign-on")).to_be_visible()
    check_accessibility(page)
    button(page, "Sign in with single sign-on").click()
    authorize(page, "1")
    expect(heading).to_have_text("Classes")

    # A sign-in that has lapsed is renewed in another tab, and this one goes on.
    page.context.clear_cookies()
    page.get_by_role("link", name="Members").click()
    with page.context.expect_page() as opened:
        button(dialog(page), "Sign in with single sign-on").click()
    authorize(opened.value, "1")
    expect(heading).to_have_text("Members")

    guest = open_page(service.url)
    link = page.request.post("/api/projects/1/invitations", data={"role": "annotator"}).json()["url"]
    guest.request.post(
        link.replace("/#/join/", "/api/auth/links/"), data={"name": "Ada", "password": PASSWORD}
    )
    guest.goto("/#/account")
    button(guest, "Connect").click()
    guest.get_by_label("Current password").fill(PASSWORD)
    button(guest, "Go to the provider").click()
    authorize(guest, "2")
    expect(button(guest, "Disconnect")).to_be_visible()

    page.goto("/#/system")
    button(page, "Shut out Ada").click()
    button(dialog(page), "Shut out").click()
    expect(button(page, "Let in again: Ada")).to_be_visible()
    assert guest.request.get("/api/projects").status == 401
