"""Fingers, pens and trackpads."""

import pytest
from playwright.sync_api import expect

from tests.page.editor_support import Editor
from tests.page.support import TABLET, button


@pytest.fixture
def tablet(new_page, project):
    return Editor(new_page(viewport=TABLET, has_touch=True), project["images"][0]).open()


def touch(editor, *moments):
    """Each moment lists where the fingers are. They lift after the last."""
    devtools = editor.page.context.new_cdp_session(editor.page)
    fingers = 0
    for moment in [*moments, []]:
        places = [editor.on_screen(*point) for point in moment]
        points = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(places)]
        kind = "touchStart" if len(points) > fingers else "touchMove" if points else "touchEnd"
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        fingers = len(points)


def pen(editor, start, end):
    devtools = editor.page.context.new_cdp_session(editor.page)
    for kind, point in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
        x, y = editor.on_screen(*point)
        press = {"button": "left", "buttons": int(kind != "mouseReleased"), "pointerType": "pen"}
        devtools.send("Input.dispatchMouseEvent", {"type": kind, "x": x, "y": y, **press})


def test_a_finger_draws_by_two_taps_or_a_drag(tablet):
    touch(tablet, [(100, 100)])
    touch(tablet, [(200, 200)])
    touch(tablet, [(300, 300)], [(350, 350)], [(400, 450)])
    assert tablet.boxes() == [[100, 100, 200, 200], [300, 300, 400, 450]]


def test_two_fingers_zoom_and_draw_nothing(tablet):
    button(tablet.page, "Scribble").tap()
    touch(tablet, [(350, 300)], [(350, 300), (450, 300)], [(300, 300), (500, 300)])
    expect(tablet.page.locator(".editor-zoom")).to_have_text("184%")
    assert tablet.saved()["revision"] == 0


def test_once_a_pen_has_drawn_a_resting_hand_does_not(tablet):
    button(tablet.page, "Scribble").tap()
    pen(tablet, (100, 100), (200, 100))
    touch(tablet, [(400, 400)], [(500, 400)])
    [stroke] = tablet.saved()["scribbles"]
    assert stroke["points"][-1] == pytest.approx([200, 100], abs=1)


def test_a_trackpad_swipe_pans(editor):
    x, y = editor.on_screen(400, 300)
    editor.page.mouse.move(x, y)
    editor.page.mouse.wheel(50, 20)
    editor.settle()
    editor.click((400, 300), (500, 400))
    assert editor.boxes()[0] == pytest.approx([449, 320, 549, 420], abs=1)
