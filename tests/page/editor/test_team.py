"""Finishing images, the queue, review, and that all of it can be reached."""

import re

import pytest
from playwright.sync_api import expect

from tests.page.editor_support import Editor, put_labels
from tests.page.support import TABLET, button, dialog, visit
from tests.support import wait_for


def state_of(api, image):
    return api.get(f"/api/images/{image['id']}").json()["state"]


def test_done_skip_and_nothing_here_move_on(page, api, blank_project):
    project = blank_project(images=4)
    images = project["images"]
    editor = Editor(page, images[0]).open("?state=unlabelled")
    editor.click((100, 100), (200, 200))
    expect(page.get_by_text("Done promises that every object has a box or a mask")).to_be_visible()
    for image, key in zip(images[1:], ["Control+Enter", "Shift+S", "Shift+N"], strict=True):
        editor.press(key)
        editor.expect_image(image)
    wait_for(lambda: [state_of(api, image) for image in images] == ["done", "skipped", "done", "unlabelled"])
    assert api.get(f"/api/images/{images[2]['id']}").json()["nothing_here"]
    assert page.url.endswith(f"/images/{images[3]['id']}?state=unlabelled")
    editor.press("f")
    expect(page.get_by_text("That was the last image")).to_be_visible()
    editor.press("ArrowLeft")
    editor.expect_image(images[2])
    assert api.get(f"/api/projects/{project['id']}/dashboard").json()["people"][0]["seconds"] > 0


def test_done_on_an_empty_image_asks_first(editor):
    editor.press("Control+Enter")
    button(dialog(editor.page), "Cancel").click()
    assert editor.saved()["revision"] == 0


def test_an_edit_never_widens_what_done_promised(editor):
    editor.press("t", "1", "Control+Enter", "2")
    assert editor.saved()["done"]
    editor.press("r")
    editor.click((100, 100), (200, 200))
    assert not editor.saved()["done"]
    editor.press("t", "1", "2", "Control+Enter", ".", "Delete")
    labels = editor.saved()
    assert (labels["boxes"], labels["tags"], labels["done"]) == ([], [], False)


@pytest.mark.parametrize("where", ["editor", "grid"])
def test_a_first_tag_keeps_done_only_beside_boxes(page, api, blank_project, where):
    project = blank_project(images=3)
    images, apple = project["images"], project["ids"][0]
    put_labels(api, images[0], boxes=[{"class_id": apple, "box": [10, 10, 90, 90]}], done=True)
    put_labels(api, images[1], scribbles=[{"class_id": apple, "points": [[50, 50]]}], done=True)
    put_labels(api, images[2], done=True)
    if where == "grid":
        visit(page, project)
        for image in images:
            page.get_by_label(f"Select {image['name']}").check()
        page.keyboard.press("1")
        expect(page.get_by_text("Tagged 3 images")).to_be_visible()
    else:
        for image in images:
            editor = Editor(page, image).open()
            editor.press("t", "1")
            assert editor.saved()["tags"] == [apple]
    assert [state_of(api, image) for image in images] == ["done", "started", "started"]


def test_done_does_not_speak_for_a_class_added_later(editor, api, project):
    editor.click((100, 100), (200, 200))
    editor.press("Control+Enter")
    assert editor.saved()["done_class_ids"] == project["ids"]
    plum = api.post(f"/api/projects/{project['id']}/classes", json={"name": "plum"}).json()
    editor.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(editor.page.get_by_text("done before “plum” came")).to_be_visible()
    editor.press("Control+Enter")
    assert editor.saved()["done_class_ids"] == [*project["ids"], plum["id"]]


def test_done_can_cover_just_a_rectangle(editor, project):
    editor.press("a")
    editor.click((0, 0), (400, 300))
    labels = editor.saved()
    assert labels["done_regions"] == [{"box": [0, 0, 400, 300], "class_ids": project["ids"]}]
    assert not labels["done"]


def test_the_next_image_is_already_there(page, blank_project):
    first, second = blank_project(images=2)["images"]
    editor = Editor(page, first)
    with page.expect_response(f"**/images/{second['id']}/preview") as preview:
        editor.open()
    preview.value.body()
    page.context.set_offline(True)
    editor.press("ArrowRight")
    editor.expect_image(second)


def test_the_queue_never_gives_two_people_the_same_image(add_member, blank_project):
    project = blank_project(images=5)
    editors = []
    for _ in range(2):
        page = add_member(project, "annotator")
        [image] = page.request.post(
            f"/api/projects/{project['id']}/queue/next", data={"order": "name"}
        ).json()["images"]
        with page.expect_response("**/open"):
            editors.append(Editor(page, image).open("?queue=name"))
    one, other = editors
    assert other.image["id"] == project["images"][2]["id"]
    for editor, index in (one, 1), (one, 4), (other, 3):
        editor.press("Shift+N")
        editor.expect_image(project["images"][index])
    other.press("Shift+N")
    expect(other.page.get_by_text("The queue is empty")).to_be_visible()


def test_it_says_who_else_has_the_image_until_they_leave(editor, add_member, project):
    wait_for(lambda: editor.get()["leased_by"])
    other = Editor(add_member(project, "annotator"), editor.image).open()
    expect(other.page.get_by_text("admin has this image open")).to_be_visible()
    editor.page.get_by_role("link", name="Back to the project").click()
    wait_for(lambda: editor.get()["leased_by"] is None)
    other.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(other.page.get_by_text("admin has this image open")).to_be_hidden()


def test_a_reviewer_returns_with_a_pinned_comment_and_then_accepts(api, add_member, project):
    [image] = project["images"]
    annotator = Editor(add_member(project, "annotator"), image).open()
    annotator.click((100, 100), (200, 200))
    annotator.press("Control+Enter")
    annotator.saved()
    expect(button(annotator.page, "Return")).to_be_hidden()

    reviewer = Editor(add_member(project, "reviewer"), image).open("?state=done")
    button(reviewer.page, "Return").click()
    reviewer.click((500, 400))
    reviewer.page.keyboard.type("A <i>pear</i> is missing\n")
    wait_for(lambda: state_of(api, image) == "returned")
    [comment] = reviewer.get("/comments")
    assert (round(comment["x"]), round(comment["y"])) == (500, 400)

    annotator.page.reload()
    expect(annotator.page.get_by_text("A <i>pear</i> is missing")).to_be_visible()
    button(annotator.page, "Resolved").click()
    annotator.press("Control+Enter")
    wait_for(lambda: state_of(api, image) == "done")

    button(reviewer.page, "Accept").click()
    expect(reviewer.page.get_by_text("The labels changed after you looked")).to_be_visible()
    expect(reviewer.page.locator(".editor-state")).to_have_text("Done")
    reviewer.press("Shift+A")
    wait_for(lambda: state_of(api, image) == "accepted")


def test_the_models_doubt_is_shown(page, project):
    def doubtful(route):
        route.fulfill(json=route.fetch().json() | {"doubt_note": "The box marked apple looks like a pear."})

    page.route("**/open", doubtful)
    Editor(page, project["images"][0]).open()
    expect(page.get_by_text("looks like a pear")).to_be_visible()


def test_the_editor_and_its_dialogs_are_accessible(page, api, project, check_accessibility):
    [image] = project["images"]
    box = {"class_id": project["ids"][0], "box": [10, 10, 90, 90]}
    put_labels(api, image, boxes=[box], tags=project["ids"][:1], done=True)
    api.post(f"/api/images/{image['id']}/comments", json={"x": 5, "y": 5, "text": "Too tight"})
    editor = Editor(page, image).open()
    editor.press(".", "m")
    check_accessibility(page)
    for keys, opened in ("?", "Keys"), ("y", "History"), ("qo", "Comment"), (["Shift+N"], "Nothing"):
        editor.press(*keys)
        expect(page.get_by_role("dialog", name=re.compile(opened))).to_be_visible()
        check_accessibility(page)
        editor.press("Escape")
    editor.press("z")
    check_accessibility(page)
    editor.press("Escape")
    page.set_viewport_size(TABLET)
    check_accessibility(page)
    page.route("**/open", lambda route: route.abort())
    put_labels(api, image, boxes=[])
    editor.press("t", "2")
    expect(button(page, "Keep both")).to_be_visible()
    check_accessibility(page)
