"""The live overlay, suggestions and a trained model's predictions: shown, and never mistaken for labels."""

from playwright.sync_api import expect

from tests.page.editor_support import GREY, Editor, belief, disc, encode
from tests.page.support import button
from tests.support import wait_for
from twoclicks_core.samples import scene

BOXES = [[50, 50, 150, 150], [250, 50, 350, 150], [450, 50, 550, 150]]
STRIPES = 8


def suggesting(project):
    return belief(suggestions=[{"class_id": project["ids"][0], "box": box, "score": 0.9} for box in BOXES])


def test_the_overlay_follows_each_edit_and_can_show_doubt(editor, project):
    half_size = (400, 300)
    masks = [{"class_id": project["ids"][0], "rle": encode(disc(300, 200, 40, half_size))}]
    reply = belief(masks=masks, unsure=encode(disc(100, 200, 40, half_size)))
    editor.page.route("**/live", lambda route: route.fulfill(json=reply))
    editor.press("b")
    editor.drag((100, 100), (200, 100))
    editor.wait_for_change((600, 400), GREY, STRIPES)
    assert editor.colour(200, 400) == GREY
    editor.page.mouse.move(*editor.on_screen(570, 370))
    expect(editor.page.get_by_text("sees apple here")).to_be_visible()
    editor.press("u", "w")
    assert editor.colour(600, 400, STRIPES) == GREY != editor.colour(200, 400)
    assert editor.saved()["masks"] == []


def test_suggestions_are_accepted_fixed_or_dismissed(page, project):
    editor = Editor(page, project["images"][0])
    page.route("**/live", lambda route: route.fulfill(json=suggesting(project)))
    editor.open()
    expect(editor.objects).to_have_count(3)
    assert editor.saved()["revision"] == 0
    editor.press(".", "Enter")
    editor.settle()
    editor.press("Delete")
    editor.press("v")
    editor.drag((550, 150), (600, 200))
    boxes = editor.saved()["boxes"]
    assert [box["box"] for box in boxes] == [BOXES[0], [450, 50, 600, 200]]
    assert {box["origin"] for box in boxes} == {"suggestion"}
    expect(editor.objects).to_have_count(2)


def test_a_dismissal_is_a_step_of_undo_and_is_sent_until_it_arrives(page, project):
    editor = Editor(page, project["images"][0])
    page.route("**/live", lambda route: route.fulfill(json=suggesting(project)))
    editor.open()
    expect(editor.objects).to_have_count(3)
    editor.press(".", "Enter", "Delete", "Delete")
    expect(editor.objects).to_have_count(1)
    editor.press("Control+z")
    expect(editor.objects).to_have_count(2)
    assert (editor.boxes(), editor.saved()["revision"]) == (BOXES[:1], 1)
    page.route("**/dismissed", lambda route: route.abort(), times=1)
    with page.expect_response("**/dismissed") as reply:
        page.get_by_role("link", name="Back to the project").click()
    assert (reply.value.ok, reply.value.request.post_data_json["box"]) == (True, BOXES[1])


def test_enter_accepts_only_suggestions_that_are_in_sight(page, project):
    editor, reply = Editor(page, project["images"][0]), suggesting(project)
    reply["suggestions"][1]["class_id"] = project["ids"][1]
    page.route("**/live", lambda route: route.fulfill(json=reply))
    editor.open()
    expect(editor.objects).to_have_count(3)
    editor.press(".", "g", "Enter", "g")
    assert editor.boxes() == []
    editor.press("2", "Shift+H", *"+" * 12, ".", "Enter")
    # Zoomed in this far, the middle of the stage is in the selected box only if the view has followed it.
    editor.press("v", "Escape", "o", "Enter", "Enter")
    assert editor.boxes() == [BOXES[0], BOXES[2]]


def test_late_suggestions_leave_the_persons_work_alone(page, project):
    editor, held = Editor(page, project["images"][0]), []
    page.route("**/live", lambda route: held.append(route))
    editor.open().drag((55, 55), (100, 140))
    before = editor.saved()
    wait_for(lambda: editor.settle() or len(held) > 1)
    held[-1].fulfill(json=suggesting(project))
    expect(button(page, "Accept 2 suggested")).to_be_visible()
    assert editor.saved() == before
    editor.press("Shift+Enter")
    assert editor.boxes() == [[55, 55, 100, 140], *BOXES[1:]]


def test_a_trained_models_predictions_lie_over_the_image(page, project):
    prediction = {"masks": [{"class_id": project["ids"][1], "rle": encode(disc(400, 300, 100))}]}
    page.route("**/models", lambda route: route.fulfill(json=[{"id": 7, "number": 2}]))
    page.route("**/models/7/predictions/*", lambda route: route.fulfill(json=prediction))
    editor = Editor(page, project["images"][0]).open("?model=7")
    editor.wait_for_change((400, 300), GREY, STRIPES)
    page.get_by_label("Which model").select_option("Live")
    wait_for(lambda: editor.colour(400, 300, STRIPES) == GREY)
    assert "model=" not in page.url


def test_the_real_live_model_learns_from_two_strokes(page, make_project):
    editor = Editor(page, make_project(images=1)["images"][0], stand_ins=False).open()
    [(x0, y0, x1, y1)] = [box for name, box in scene(0).objects if name == "apple"]
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    before = editor.colour(x, y + 20, STRIPES)
    editor.press("b")
    editor.drag((x - 30, y), (x + 30, y))
    editor.press("0")
    editor.drag((30, 570), (770, 570), (770, 30))
    expect(page.get_by_text("Stripes are what it believes")).to_be_visible(timeout=300_000)
    editor.wait_for_change((x, y + 20), before, STRIPES)
