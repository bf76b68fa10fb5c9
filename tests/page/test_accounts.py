"""Signing in, invitations, roles, passwords and tokens."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.page.support import PASSWORD, add_images, button, dialog, visit


def sign_in(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    button(page, "Sign in").click()


def test_signing_in_leads_to_the_page_that_was_asked_for(service, admin, open_page, make_project):
    project, page = make_project(), open_page(service.url)
    visit(page, project, "/classes")
    sign_in(page, admin["name"], "not the password")
    expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    sign_in(page, admin["name"])
    expect(page.get_by_role("heading", level=1)).to_have_text("Classes")

    button(page, "Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert page.request.get("/api/projects").status == 401


def test_a_lapsed_sign_in_is_renewed_in_place_and_the_form_goes_through(page, make_project):
    visit(page, make_project(), "/classes")
    button(page, "Add classes").click()
    page.get_by_role("textbox", name="Classes").fill("plum")
    page.context.clear_cookies()
    button(page, "Add").dispatch_event("click")
    page.get_by_role("dialog", name="Sign in again").get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(button(page, "Rename plum")).to_be_visible()


def test_an_invitation_lets_one_person_join(service, page, open_page, make_project):
    project = make_project()
    visit(page, project, "/members")
    button(page, "Invite someone").click()
    dialog(page).get_by_label("Role").select_option("reviewer")
    button(page, "Create link").click()
    link = dialog(page).locator("code").inner_text()

    guest = open_page(service.url)
    guest.goto(link)
    expect(guest.get_by_role("heading", level=1)).to_have_text(f"Join {project['name']}")
    guest.get_by_label("Name").fill("Invited Ida")
    guest.get_by_label("Password").fill(PASSWORD)
    button(guest, "Create account").click()
    expect(guest.get_by_role("link", name=project["name"])).to_contain_text("Reviewer")
    guest.goto(link)
    expect(guest.get_by_text("has been used or has expired")).to_be_visible()

    page.reload()
    page.get_by_label("Role of Invited Ida").select_option("annotator")
    expect(page.get_by_text("Invited Ida is now annotator")).to_be_visible()
    button(page, "Remove Invited Ida").click()
    button(dialog(page), "Remove").click()
    expect(page.get_by_role("heading", name="1 member")).to_be_visible()
    visit(guest, project)
    expect(guest.get_by_role("heading", level=1)).to_have_text("This page cannot be shown")


def test_someone_with_an_account_joins_another_project(api, make_project, add_member):
    member, other = add_member(make_project(), "annotator"), make_project()
    member.goto(
        api.post(f"/api/projects/{other['id']}/invitations", json={"role": "annotator"}).json()["url"]
    )
    button(member, f"Join as {member.user['name']}").click()
    expect(member.get_by_role("link", name=other["name"])).to_be_visible()


@pytest.mark.parametrize(
    ("role", "offered"),
    [
        ("annotator", set()),
        ("reviewer", {"Upload", "Review", "Assign", "Delete", "Rename apple"}),
        ("admin", {"Upload", "Review", "Assign", "Delete", "Rename apple", "Train", "Invite someone"}),
    ],
)
def test_a_role_is_offered_only_what_it_may_do(api, make_project, add_member, role, offered):
    project = make_project()
    [image] = add_images(api, project, ["a.png"])
    api.put(f"/api/images/{image['id']}/labels", json={"revision": 0, "done": True})
    page, seen = add_member(project, role), set()

    def look_for(*names):
        seen.update(name for name in names if button(page, name).is_visible())

    visit(page, project)
    page.get_by_label("Select a.png").check()
    look_for("Upload", "Review", "Assign", "Delete", "Train")
    for section, name in ("Classes", "Rename apple"), ("Members", "Invite someone"), ("Models", "Train"):
        page.get_by_role("link", name=section).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(section)
        look_for(name)
    assert seen == offered
    assert page.get_by_role("link", name="Settings").is_visible() == (role == "admin")
    expect(page.get_by_role("link", name="System")).to_be_hidden()


def test_a_password_is_changed_by_its_owner_and_reset_by_the_admin(service, page, make_project, add_member):
    member = add_member(make_project(), "annotator")
    name = member.user["name"]

    def works(password):
        return httpx.post(
            f"{service.url}/api/auth/login", json={"name": name, "password": password}
        ).is_success

    member.goto("/#/account")
    button(member, "Change password").click()
    member.get_by_label("Current password").fill(PASSWORD)
    member.get_by_label("New password").fill("the second password")
    button(dialog(member), "Change password").click()
    expect(member.get_by_text("Your password is changed")).to_be_visible()
    assert works("the second password")

    page.goto("/#/system")
    button(page, f"Reset password of {name}").click()
    member.goto(dialog(page).locator("code").inner_text())
    expect(member.get_by_role("heading", level=1)).to_have_text("Choose a new password")
    member.get_by_label("Password").fill("the third password")
    button(member, "Set password").click()
    expect(member.get_by_role("heading", level=1)).to_have_text("Projects")
    assert works("the third password")


@pytest.mark.parametrize(("access", "status"), [("Full access", 200), ("Prediction only", 403)])
def test_a_token_is_copied_once_and_can_be_revoked(service, new_page, access, status):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto("/#/account")
    button(page, "New token").click()
    page.get_by_label("Name").fill("camera")
    page.get_by_label("Access").select_option(label=access)
    button(page, "Create token").click()
    button(page, "Copy the token").click()
    token = page.evaluate("navigator.clipboard.readText()")

    def answer():
        return httpx.get(
            f"{service.url}/api/projects", headers={"Authorization": f"Bearer {token}"}
        ).status_code

    assert answer() == status
    page.keyboard.press("Escape")
    expect(page.get_by_text(token)).to_have_count(0)
    button(page, "Revoke camera").click()
    button(dialog(page), "Revoke").click()
    expect(button(page, "Revoke camera")).to_have_count(0)
    assert answer() == 401
