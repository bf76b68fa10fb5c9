"""Masks are asked for ahead of the click. That makes them early, and changes nothing else."""

import pytest
from playwright.sync_api import expect

from tests.page.editor_support import GREY, answer_masks, decode
from tests.support import wait_for

WELL_PAST_A_REST_MS = 300


@pytest.fixture
def held(editor):
    """The requests for masks, which wait for `answer_masks`."""
    routes = []
    editor.page.route("**/masks", lambda route: routes.append(route))
    return routes


def rest(editor, point):
    editor.page.mouse.move(*editor.on_screen(*point))
    editor.page.wait_for_timeout(WELL_PAST_A_REST_MS)


def request(editor, held, number):
    wait_for(lambda: editor.settle() or len(held) > number)
    return held[number]


@pytest.mark.parametrize("tool", ["box", "click"])
def test_a_click_after_a_rest_finds_its_mask_ready(editor, held, tool):
    editor.click((100, 100)) if tool == "box" else editor.press("s")
    rest(editor, (300, 300))
    answer_masks(request(editor, held, 0))
    covered = (200, 200) if tool == "box" else (312, 312)
    assert (editor.saved()["revision"], editor.colour(*covered)) == (0, GREY)
    editor.click((300, 300))
    editor.wait_for_change(covered, GREY)
    assert (editor.saved()["revision"], len(held)) == (1, 1)


def test_guesses_go_one_at_a_time_and_a_wrong_one_is_never_used(editor, held):
    editor.press("s")
    for point in (100, 100), (200, 100), (300, 100):
        rest(editor, point)
    assert len(held) == 1
    answer_masks(held[0])
    [prompt] = request(editor, held, 1).request.post_data_json["prompts"]
    assert prompt["clicks"][0]["x"] == pytest.approx(300, abs=1)
    editor.click((500, 400))
    answer_masks(request(editor, held, 2))
    answer_masks(held[1])
    expect(editor.objects).to_have_count(1)
    mask = decode(editor.saved()["masks"][0]["rle"])
    assert (mask[400, 500], mask[100].any()) == (True, False)


def test_a_guess_that_fails_is_silent_and_the_click_asks_again(editor, held):
    editor.press("s")
    rest(editor, (300, 300))
    request(editor, held, 0).fulfill(status=500)
    editor.click((300, 300))
    answer_masks(request(editor, held, 1))
    expect(editor.objects).to_have_count(1)
    expect(editor.page.locator(".toast, .editor-notice")).to_have_count(0)
