"""Nothing is lost: not to a stopped server, a closed tab, a lapsed sign-in or another person."""

import pytest
from playwright.sync_api import expect

from tests.page.editor_support import Editor, put_labels
from tests.page.support import PASSWORD, button, dialog, visit
from tests.support import wait_for

MINE, THEIRS = [100, 100, 200, 200], [400, 400, 500, 500]
SAVES = "**/labels?*"


def draw(editor, box=MINE):
    editor.drag(box[:2], box[2:])


def draw_unsent(editor, box=MINE):
    editor.page.route(SAVES, lambda route: route.abort())
    draw(editor, box)
    expect(editor.save_state).to_have_text("Not sent yet")


def drafts(page):
    return page.evaluate("Object.keys(localStorage).filter((key) => key.includes('draft')).length")


def test_work_goes_on_without_the_server_and_is_sent_when_it_is_back(editor):
    editor.page.context.set_offline(True)
    draw(editor)
    draw(editor, THEIRS)
    expect(editor.page.get_by_text("kept in this browser")).to_be_visible()
    editor.page.context.set_offline(False)
    assert editor.boxes() == [MINE, THEIRS]
    assert drafts(editor.page) == 0


def test_a_reload_keeps_the_draft(editor):
    draw_unsent(editor)
    editor.page.reload()
    expect(editor.objects).to_have_count(1)
    editor.page.unroute(SAVES)
    assert editor.boxes() == [MINE]


def test_a_closed_tabs_draft_is_sent_from_any_other_page(editor, project, api):
    draw_unsent(editor)
    other = editor.page.context.new_page()
    editor.page.close()
    visit(other, project)
    wait_for(lambda: api.get(f"/api/images/{editor.image['id']}").json()["label_count"] == 1)
    wait_for(lambda: drafts(other) == 0)


def test_a_draft_is_sent_after_moving_on(page, api, blank_project):
    first, second = blank_project(images=2)["images"]
    editor = Editor(page, first).open()
    draw_unsent(editor)
    editor.press("ArrowRight")
    editor.expect_image(second)
    page.unroute(SAVES)
    wait_for(lambda: api.get(f"/api/images/{first['id']}").json()["label_count"] == 1)


def test_a_lapsed_sign_in_is_renewed_in_place(editor):
    draw(editor)
    editor.saved()
    editor.page.mouse.move(*editor.on_screen(*THEIRS[:2]))
    editor.page.mouse.down()
    editor.page.mouse.move(*editor.on_screen(*THEIRS[2:]))
    editor.page.context.clear_cookies()
    editor.page.mouse.up()
    dialog(editor.page).get_by_label("Password").fill(PASSWORD)
    editor.press("Enter")
    assert editor.boxes() == [MINE, THEIRS]


@pytest.mark.parametrize("edits_meanwhile", [False, True])
def test_a_save_whose_reply_was_lost_is_no_conflict(editor, edits_meanwhile):
    editor.page.route(SAVES, lambda route: route.fetch() and route.abort(), times=1)
    draw(editor)
    expect(editor.save_state).to_have_text("Not sent yet")
    if edits_meanwhile:
        draw(editor, THEIRS)
    assert editor.boxes() == [MINE, THEIRS][: 1 + edits_meanwhile]
    assert [entry["conflict"] for entry in editor.get("/history")] == [False] * (1 + edits_meanwhile)


@pytest.mark.parametrize(
    ("choice", "kept"), [("Keep mine", [MINE]), ("Keep theirs", [THEIRS]), ("Keep both", [THEIRS, MINE])]
)
def test_the_second_person_to_save_chooses_and_both_versions_survive(api, add_member, project, choice, kept):
    editor = Editor(add_member(project, "annotator"), project["images"][0]).open()
    draw_unsent(editor)
    put_labels(api, editor.image, boxes=[{"class_id": project["ids"][0], "box": THEIRS}])
    editor.page.unroute(SAVES)
    expect(dialog(editor.page)).to_contain_text("admin saved this image")
    editor.press("Enter", "Escape", "Escape")
    button(editor.page, choice).click()
    assert editor.boxes() == kept
    expect(editor.objects).to_have_count(len(kept))
    versions = [editor.get(f"/history/{entry['id']}")["boxes"] for entry in editor.get("/history")]
    assert [[box["box"] for box in boxes] for boxes in versions[-2:]] == [[MINE], [THEIRS]]
    assert drafts(editor.page) == 0


def test_two_tabs_keep_a_draft_each(editor):
    other = Editor(editor.page.context.new_page(), editor.image).open()
    draw_unsent(other, THEIRS)
    draw_unsent(editor)
    assert drafts(editor.page) == 2
    other.page.unroute(SAVES)
    assert other.boxes() == [THEIRS]
    editor.page.unroute(SAVES)
    expect(dialog(editor.page)).to_contain_text("another window")
    button(editor.page, "Keep both").click()
    assert editor.boxes() == [THEIRS, MINE]
    other.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(other.objects).to_have_count(2)


def test_classes_that_change_under_an_open_tab_cost_nothing(editor, project, api):
    apple, banana, pear = project["ids"]
    editor.page.route(f"**/projects/{project['id']}", lambda route: route.abort())
    api.post(f"/api/classes/{apple}/merge", json={"into": pear})
    api.patch(f"/api/classes/{banana}", json={"archived": True})
    api.patch(f"/api/classes/{pear}", json={"name": "quince"})
    draw(editor)
    editor.press("2")
    draw(editor, THEIRS)
    assert [box["class_id"] for box in editor.saved()["boxes"]] == [pear, banana]
    editor.page.unroute(f"**/projects/{project['id']}")
    editor.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(editor.page.locator(".editor-classes .editor-pick")).to_have_text(["quince"])
    expect(editor.objects).to_contain_text(["quince", "banana"])


def test_nothing_is_drawn_with_another_class_when_yours_is_archived(editor, project, api):
    apple, _, pear = project["ids"]
    api.patch(f"/api/classes/{apple}", json={"archived": True})
    editor.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(editor.page.get_by_text("“apple” has been archived")).to_be_visible()
    draw(editor)
    expect(editor.page.get_by_text("Choose a class first")).to_be_visible()
    editor.press("2")
    draw(editor, THEIRS)
    assert editor.saved()["boxes"] == [{"class_id": pear, "box": THEIRS}]


def test_work_is_not_saved_as_someone_who_signed_in_from_another_tab(editor, add_member, project, admin):
    page, other = editor.page, add_member(project, "annotator").user
    page.mouse.move(*editor.on_screen(*MINE[:2]))
    page.mouse.down()
    page.mouse.move(*editor.on_screen(*MINE[2:]))
    assert page.request.post("/api/auth/login", data={"name": other["name"], "password": PASSWORD}).ok
    page.mouse.up()
    # As in a browser that lets Esc close any dialog.
    dialog(page).evaluate("(dialog) => dialog.removeAttribute('closedby')")
    editor.press("Escape")
    dialog(page).get_by_label("Password").fill(PASSWORD)
    editor.press("Enter")
    assert editor.boxes() == [MINE]
    assert [entry["user_name"] for entry in editor.get("/history")] == [admin["name"]]


def test_a_servers_fault_is_shown_in_its_own_words(editor):
    editor.page.route(SAVES, lambda route: route.fulfill(status=500, json={"detail": "The disk is full."}))
    draw(editor)
    expect(editor.page.get_by_text("The disk is full. Your changes are kept")).to_be_visible()
    editor.page.unroute(SAVES)
    assert editor.boxes() == [MINE]


def test_a_long_history_comes_in_pages(editor, api):
    for revision in range(201):
        api.put(f"/api/images/{editor.image['id']}/labels", json={"revision": revision})
    editor.press("y")
    expect(editor.page.locator(".editor-version")).to_have_count(200)
    button(editor.page, "Show older versions").click()
    expect(editor.page.locator(".editor-version")).to_have_count(201)
    expect(button(editor.page, "Show older versions")).to_be_hidden()


def test_a_refused_save_says_why_and_keeps_the_draft(editor):
    editor.page.route(SAVES, lambda route: route.fulfill(status=422, json={"detail": "Too many boxes."}))
    draw(editor)
    expect(editor.page.get_by_text("Too many boxes. Your changes are kept")).to_be_visible()
    editor.page.unroute(SAVES)
    editor.press("Control+s")
    assert editor.boxes() == [MINE]


def test_the_history_restores_an_earlier_version(editor):
    draw(editor)
    editor.saved()
    editor.press("Delete")
    editor.saved()
    editor.press("y")
    dialog(editor.page).get_by_text("1 label").click()
    expect(dialog(editor.page).get_by_role("img", name="1 box")).to_be_visible()
    button(editor.page, "Restore this version").click()
    assert editor.boxes() == [MINE]
    assert len(editor.get("/history")) == 3
