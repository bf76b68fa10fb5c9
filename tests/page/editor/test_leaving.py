"""Moving on never drops work, never puts it on another image, and keeps the queue fair."""

import pytest
from playwright.sync_api import expect

from tests.page.editor_support import Editor, answer_masks, put_labels
from tests.page.support import button, dialog
from tests.support import wait_for

STILL_DRAWING = "An object is still being drawn"


@pytest.fixture
def project(blank_project):
    return blank_project(images=3)


def record(api, image):
    return api.get(f"/api/images/{image['id']}").json()


def open_with_slow_next(page, project):
    """Presses Next, whose image arrives only when the function given is called."""
    first, second, _ = project["images"]
    editor, held = Editor(page, first), []
    page.route(f"**/images/{second['id']}/preview", lambda route: held.append(route), times=1)
    editor.open()
    wait_for(lambda: editor.settle() or held)
    editor.press("f")
    return editor, held[0].continue_


def open_queue(page, project):
    with page.expect_response("**/open"):
        return Editor(page, project["images"][0]).open("?queue=name")


def move(editor, key, image):
    with editor.page.expect_response(f"**/images/{image['id']}/open"):
        editor.press(key)
    editor.expect_image(image)


@pytest.mark.parametrize("key", ["Control+Enter", "Shift+N"])
def test_nothing_here_never_lands_on_an_image_that_opened_behind_the_question(page, api, project, key):
    first, second, _ = project["images"]
    put_labels(api, first, tags=project["ids"][:1] if key == "Shift+N" else [])
    put_labels(api, second, tags=project["ids"][1:])
    editor, arrive = open_with_slow_next(page, project)
    editor.press(key)
    expect(dialog(page)).to_be_visible()
    arrive()
    expect(page.locator("h1")).to_have_text(second["name"])
    editor.press("Enter")
    expect(page.get_by_text("nothing was marked")).to_be_visible()
    assert [record(api, image)["revision"] for image in (first, second)] == [1, 1]


def test_nothing_here_never_wipes_a_save_that_arrived_behind_the_question(editor, api, project):
    editor.press("Control+Enter")
    put_labels(api, editor.image, tags=project["ids"][:1])
    editor.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(editor.objects).to_have_count(1)
    button(dialog(editor.page), "Nothing here").click()
    expect(editor.page.get_by_text("nothing was marked")).to_be_visible()
    assert editor.saved()["tags"] == project["ids"][:1]


def test_a_stroke_begun_while_the_next_image_loads_stays_on_its_own(page, project):
    editor, arrive = open_with_slow_next(page, project)
    editor.press("b")
    page.mouse.move(*editor.on_screen(100, 100))
    page.mouse.down()
    arrive()
    expect(page.get_by_text(STILL_DRAWING)).to_be_visible()
    page.mouse.up()
    assert len(editor.saved()["scribbles"]) == 1


def test_a_press_held_while_the_image_changes_does_nothing(editor, project):
    asked = []
    editor.page.route(f"**/images/{project['images'][1]['id']}/masks", lambda route: asked.append(route))
    editor.press("s")
    editor.page.mouse.move(*editor.on_screen(100, 100))
    editor.page.mouse.down()
    move(editor, "f", project["images"][1])
    editor.page.mouse.up()
    assert (editor.saved()["revision"], asked) == (0, [])


def test_no_way_out_drops_an_open_polygon(editor, api):
    page, warnings = editor.page, []
    page.on("dialog", lambda question: (warnings.append(question.type), question.dismiss()))
    editor.press("p")
    editor.click((100, 100), (300, 100), (300, 300))
    editor.press("f", "ArrowLeft", "Shift+S", "Shift+N", "Control+Enter")
    page.get_by_role("link", name="Back to the project").click()
    expect(page.get_by_text(STILL_DRAWING)).to_be_visible()
    page.evaluate("setTimeout(() => location.reload())")
    wait_for(lambda: editor.settle() or warnings == ["beforeunload"])
    editor.canvas.press("Enter")
    assert len(editor.saved()["masks"]) == 1
    assert record(api, editor.image)["state"] == "started"


def test_next_does_not_drop_a_click_that_waits_for_its_mask(editor):
    held = []
    editor.page.route("**/masks", lambda route: held.append(route))
    editor.press("s")
    editor.click((100, 100))
    editor.press("Enter", "f")
    expect(editor.page.get_by_text(STILL_DRAWING)).to_be_visible()
    wait_for(lambda: editor.settle() or held)
    answer_masks(held[0])
    expect(editor.objects).to_have_count(1)
    assert len(editor.saved()["masks"]) == 1


def test_a_returned_image_comes_round_again_and_stays_returned_until_done(api, add_member, project):
    first, second, third = project["images"]
    editor = open_queue(add_member(project, "annotator"), project)
    editor.click((100, 100), (200, 200))
    with editor.page.expect_response(f"**/images/{first['id']}/release"):
        move(editor, "Control+Enter", second)
    verdict = {"verdict": "return", "revision": record(api, first)["revision"]}
    api.post(f"/api/images/{first['id']}/review", json=verdict)
    move(editor, "f", third)
    move(editor, "f", first)
    editor.click((300, 300), (400, 400))
    for key in "Control+z", "Control+y":
        editor.press(key)
        editor.saved()
        assert record(api, first)["state"] == "returned"
    expect(editor.page.get_by_text("A reviewer returned this image")).to_be_visible()
    editor.press("Control+Enter")
    wait_for(lambda: record(api, first)["state"] == "done")


def test_a_returned_image_can_be_skipped_and_finished_later(page, api, project):
    first, second, _ = project["images"]
    put_labels(api, first, tags=project["ids"][:1], done=True)
    api.post(f"/api/images/{first['id']}/review", json={"verdict": "return", "revision": 1})
    editor = Editor(page, first).open()
    move(editor, "Shift+S", second)
    wait_for(lambda: record(api, first)["state"] == "skipped")
    move(editor, "ArrowLeft", first)
    editor.press("Control+Enter")
    wait_for(lambda: record(api, first)["state"] == "done")


def test_going_back_in_the_queue_keeps_the_images_ahead(page, api, add_member, project):
    first, second, _ = project["images"]
    editor = open_queue(page, project)
    move(editor, "f", second)
    move(editor, "ArrowLeft", first)
    other = add_member(project, "annotator")
    assert other.request.post(f"/api/projects/{project['id']}/queue/next").json()["images"] == []
    page.get_by_role("link", name="Back to the project").click()
    wait_for(lambda: not any(record(api, image)["leased_by"] for image in project["images"]))


def test_an_image_is_held_until_its_labels_are_in(page, api, project):
    first, second, _ = project["images"]
    editor = open_queue(page, project)
    page.route("**/labels?*", lambda route: route.abort())
    move(editor, "Shift+N", second)
    page.wait_for_event("requestfailed")
    assert record(api, first)["leased_by"]
    with page.expect_response(f"**/images/{first['id']}/release"):
        page.unroute("**/labels?*")
    assert (record(api, first)["state"], record(api, first)["leased_by"]) == ("done", None)


@pytest.mark.parametrize("query", ["", "?queue=name"])
def test_an_image_that_cannot_be_loaded_is_passed_over(page, project, query):
    first, second, third = project["images"]
    page.route(f"**/images/{second['id']}/preview", lambda route: route.fulfill(status=500))
    editor = Editor(page, first).open(query)
    editor.press("f")
    expect(page.get_by_text(f"{second['name']} cannot be opened")).to_be_visible()
    move(editor, "f", third)
    move(editor, "ArrowLeft", first)


def test_a_queue_that_starts_with_such_an_image_offers_to_skip_it(page, project):
    first, second, _ = project["images"]
    page.route(f"**/images/{first['id']}/preview", lambda route: route.fulfill(status=500))
    editor = Editor(page, first)
    page.goto(f"/#/projects/{project['id']}/images/{first['id']}?queue=name")
    button(page, "Skip it").click()
    editor.expect_image(second)
