"""Projects, their classes and their dashboard."""

import re

from playwright.sync_api import expect

from tests.page.support import add_images, button, dialog, label_scene, visit


def test_the_sample_project_is_one_click_away_and_comes_with_a_guide(page, api):
    page.goto("/")
    button(page, "Try the sample project").click()
    guide = page.get_by_role("region", name="First steps")
    expect(guide.locator("[aria-current]")).to_contain_text("Box the objects")
    expect(page.locator(".tile img").first).to_be_visible()
    button(page, "Close the guide").click()
    page.reload()
    expect(page.locator(".tile img").first).to_be_visible()
    expect(guide).to_have_count(0)
    api.delete(f"/api/projects/{page.url.rpartition('/')[2]}")


def test_a_project_is_renamed_deleted_and_brought_back(page, make_project):
    visit(page, make_project(images=1), "/settings")
    page.get_by_label("Project name").fill("Orchard")
    button(page, "Rename").click()
    expect(page.get_by_role("navigation")).to_contain_text("Orchard")
    button(page, "Delete…").click()
    button(page, "Delete project").click()
    page.get_by_text("Deleted projects").click()
    expect(page.get_by_role("link", name="Orchard")).to_have_count(0)
    button(page.get_by_role("row", name="Orchard"), "Restore").click()
    expect(page.get_by_role("link", name="Orchard")).to_contain_text("1 image")


def test_classes_change_and_keep_their_ids_and_labels(page, api, make_project):
    project = make_project()
    apple, banana, pear = (entry["id"] for entry in project["classes"])
    [image] = add_images(api, project, ["a.png"])
    api.put(f"/api/images/{image['id']}/labels", json={"revision": 0, "tags": [banana]})
    visit(page, project, "/classes")

    button(page, "Rename apple").click()
    dialog(page).get_by_label("Name").fill("pear")
    button(dialog(page), "Rename").click()
    expect(dialog(page).get_by_role("alert")).to_contain_text("pear")
    dialog(page).get_by_label("Name").fill("fruit")
    button(dialog(page), "Rename").click()
    with page.expect_response(f"**/api/classes/{apple}"):
        page.get_by_label("Colour of fruit").fill("#123456")
    button(page, "Merge banana").click()
    dialog(page).get_by_label("Into").select_option(label="fruit")
    button(dialog(page), "Merge").click()
    expect(page.get_by_text("Merged into fruit")).to_be_visible()
    button(page, "Archive pear").click()
    button(page, "Restore pear").click()
    expect(button(page, "Archive pear")).to_be_visible()

    classes = [
        entry
        for entry in api.get(f"/api/projects/{project['id']}").json()["classes"]
        if not entry["archived"]
    ]
    assert [(entry["id"], entry["name"]) for entry in classes] == [(apple, "fruit"), (pear, "pear")]
    assert classes[0]["color"] == "#123456"
    assert api.get(f"/api/images/{image['id']}/labels").json()["tags"] == [apple]


def test_one_of_a_hundred_classes_is_found_by_typing(page, make_project):
    visit(page, make_project(classes=[f"kind {number}" for number in range(100)]), "/classes")
    page.get_by_label("Find a class").fill("D 7")
    rows = page.get_by_role("row", name="kind")
    expect(rows).to_have_count(11)
    button(page, "Archive kind 7").click()
    expect(page.get_by_role("heading", name="99 classes")).to_be_visible()
    expect(page.get_by_label("Find a class")).to_have_value("D 7")


def test_the_dashboard_counts_progress_classes_and_time(page, api, admin, make_project):
    project = make_project(images=4)
    box = {"class_id": project["classes"][2]["id"], "box": [1, 1, 20, 20]}
    labels = {"revision": 0, "boxes": [box, box], "done": True}
    api.put(f"/api/images/{project['images'][0]['id']}/labels?seconds=40", json=labels)
    visit(page, project, "/dashboard")
    expect(page.locator(".figures .figure")).to_have_text(["25%", "40 s", "40 s", "2 min"])
    expect(page.get_by_role("row", name="pear").get_by_role("cell")).to_have_text(
        ["pear", "1", "2", "0", "0"]
    )
    expect(page.get_by_role("row", name=admin["name"])).to_contain_text("40 s")
    page.get_by_role("link", name="Unlabelled 3").click()
    expect(page.locator(".tile")).to_have_count(3)


def test_doubted_labels_are_listed_worst_first_and_open_in_the_editor(page, api, make_project):
    project = make_project(images=2)
    label_scene(api, project, 0)
    visit(page, project, "/doubts")
    expect(page.get_by_text("No label is in doubt")).to_be_visible()

    # What the model doubts is the worker's to decide, and has its own tests.
    notes = ["This pear looks like an apple.", "A banana seems to have no box."]
    items = [
        image | {"doubt": 0.5, "doubt_note": note}
        for image, note in zip(project["images"], notes, strict=True)
    ]
    page.route(
        "**/images?doubtful=true&order=doubt&*",
        lambda route: route.fulfill(json={"total": 2, "items": items}),
    )
    page.reload()
    expect(page.get_by_role("listitem")).to_contain_text(notes)
    page.get_by_role("link", name=notes[1]).click()
    expect(page).to_have_url(re.compile(rf"/images/{items[1]['id']}\?doubtful=true&order=doubt"))
