import re

import pytest
from playwright.sync_api import expect

from tests.page.support import add_images, button, dialog, visit

NAMES = ["farm/a.png", "farm/b.png", "town/c.png", "town/d.png"]


@pytest.fixture
def project(api, make_project):
    project = make_project()
    return project | {"images": add_images(api, project, NAMES)}


def expect_tiles(page, letters):
    expect(page.locator(".tile .caption .truncate")).to_have_text([f"{letter}.png" for letter in letters])


def bulk(api, project, places, **change):
    image_ids = [project["images"][place]["id"] for place in places]
    api.post(f"/api/projects/{project['id']}/images/bulk", json={"image_ids": image_ids, **change})


def tags(api, project):
    return [api.get(f"/api/images/{image['id']}/labels").json()["tags"] for image in project["images"]]


def test_each_filter_narrows_the_grid_and_survives_a_reload(page, api, project, add_member):
    member = add_member(project, "annotator").user
    bulk(api, project, [0, 2], action="tag", class_id=project["classes"][1]["id"])
    bulk(api, project, [0], action="done")
    bulk(api, project, [3], action="assign", user_id=member["id"])
    visit(page, project)
    for label, option, letters in [
        ("State", "Done", "a"),
        ("Class", "banana", "ac"),
        ("Person", member["name"], "d"),
        ("Folder", "town", "cd"),
    ]:
        expect_tiles(page, "abcd")
        page.get_by_label(label, exact=True).select_option(label=option)
        expect_tiles(page, letters)
        page.get_by_label(label, exact=True).select_option(index=0)

    page.get_by_label("Search by name").fill("b.p")
    expect_tiles(page, "b")
    page.reload()
    expect_tiles(page, "b")
    page.get_by_label("Search by name").fill("zebra")
    page.get_by_role("link", name="Clear filters").click()
    expect_tiles(page, "abcd")


def test_one_key_tags_a_range_and_with_shift_takes_the_tag_away(page, api, project):
    banana = project["classes"][1]["id"]
    visit(page, project)
    page.get_by_label("Select farm/a.png").check()
    page.get_by_role("link", name="c.png").click(modifiers=["Shift"])
    expect(page.get_by_text("3 selected")).to_be_visible()
    page.keyboard.press("2")
    expect(page.get_by_text("Tagged 3 images as banana")).to_be_visible()
    assert tags(api, project) == [[banana], [banana], [banana], []]

    page.get_by_role("link", name="b.png").click()
    page.keyboard.press("Shift+Digit2")
    expect(page.get_by_text("Took the tag banana from 2 images")).to_be_visible()
    assert tags(api, project) == [[], [banana], [], []]


def test_assigned_images_come_first_in_that_persons_queue(page, project, add_member):
    member = add_member(project, "annotator")
    visit(page, project)
    page.get_by_label("Select town/c.png").check()
    button(page, "Assign").click()
    dialog(page).get_by_label("To").select_option(label=member.user["name"])
    button(dialog(page), "Assign").click()
    expect(page.get_by_title(f"Assigned to {member.user['name']}")).to_be_visible()

    visit(member, project)
    button(member, "Start labelling").click()
    expect(member).to_have_url(re.compile(rf"/images/{project['images'][2]['id']}\?queue=useful"))
    button(page, "Choose the order").click()
    page.get_by_role("button", name="By name").click()
    expect(page).to_have_url(re.compile(rf"/images/{project['images'][0]['id']}\?queue=name"))


def test_review_opens_the_first_done_image(page, project):
    visit(page, project)
    page.get_by_label("Select farm/b.png").check()
    expect(button(page, "Review")).to_be_hidden()
    button(page, "Mark done").click()
    button(dialog(page), "Mark done").click()
    expect(page.get_by_role("link", name="b.png")).to_contain_text("Nothing here")
    button(page, "Review").click()
    expect(page).to_have_url(re.compile(rf"/images/{project['images'][1]['id']}\?state=done"))


def test_deleted_images_come_back_by_undo_or_from_their_list(page, project):
    visit(page, project)
    for undo in True, False:
        expect_tiles(page, "abcd")
        page.get_by_label("Select farm/b.png").check()
        page.keyboard.press("Delete")
        expect_tiles(page, "acd")
        if undo:
            button(page, "Undo").click()

    page.get_by_label("State").select_option("Deleted")
    expect_tiles(page, "b")
    page.get_by_label("Select farm/b.png").check()
    button(page, "Restore").click()
    page.get_by_role("link", name="Clear filters").click()
    expect_tiles(page, "abcd")


@pytest.mark.parametrize("ended_by", ["filter", "escape"])
def test_a_slow_select_all_does_not_outlive_the_selection(page, project, ended_by):
    held = []
    page.route("**/images?*limit=500", lambda route: held.append(route))
    visit(page, project)
    expect_tiles(page, "abcd")
    with page.expect_request("**/images?*limit=500"):
        page.keyboard.press("Control+a")
    if ended_by == "filter":
        page.get_by_label("Folder", exact=True).select_option(label="town")
        expect_tiles(page, "cd")
    else:
        page.keyboard.press("Escape")
    with page.expect_request_finished(lambda request: request.url.endswith("limit=500")):
        held[0].continue_()
    page.get_by_label("Select town/c.png").click()
    page.keyboard.press("Delete")
    expect(page.get_by_text("Deleted 1 image.")).to_be_visible()


def test_a_large_grid_holds_few_tiles_and_keeps_its_place(page, api, make_project):
    project = make_project()
    add_images(api, project, [f"{number:03}.png" for number in range(260)])
    visit(page, project)
    expect(page.get_by_role("link", name="000.png")).to_be_visible()
    page.locator(".tile-scroller").evaluate("(grid) => grid.scrollTo(0, grid.scrollHeight)")
    last = page.get_by_role("link", name="259.png")
    expect(last).to_be_in_viewport()
    assert page.locator(".tile").count() < 60

    page.keyboard.press("Control+a")
    expect(page.get_by_text("260 selected")).to_be_visible()
    page.keyboard.press("Escape")
    last.click()
    expect(page.locator("canvas").first).to_be_visible()
    page.go_back()
    expect(last).to_be_in_viewport()
