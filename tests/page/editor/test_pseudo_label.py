"""A pseudo-label in the editor: it is only shown, until the person turns it into masks."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.editor_support import GREY, Editor, decode, disc, encode, put_labels
from tests.page.support import button, dialog

LEFT, RIGHT, BELOW = disc(150, 150, 80), disc(600, 150, 60), disc(400, 450, 90)
UNSURE = disc(700, 500, 40)


@pytest.fixture
def open_editor(page, api, project, give_pseudo_labels):
    """Opens the pseudo-label of an image with these labels. By default it has two apples and a banana."""

    def open_editor(pseudo=None, **labels):
        image, (apple, banana, _) = project["images"][0], project["ids"]
        put_labels(api, image, **labels)
        give_pseudo_labels(project, (image, 0.4, pseudo or {apple: LEFT | RIGHT, banana: BELOW}, UNSURE))
        editor = Editor(page, image).open("?model=pseudo")
        expect(button(page, "Correct")).to_be_visible()
        return editor

    return open_editor


def masks_of(labels):
    return [(mask["class_id"], decode(mask["rle"]).sum()) for mask in labels["masks"]]


def test_it_shows_with_its_unsure_area_and_is_no_label(open_editor):
    editor = open_editor()
    assert GREY not in (editor.colour(150, 150, span=8), editor.colour(700, 500))
    editor.press("u")
    assert editor.colour(700, 500) == GREY
    editor.page.get_by_label("Which model").select_option(label="Live")
    editor.canvas.press("Shift+C")
    assert editor.colour(150, 150, span=8) == GREY
    assert editor.saved()["masks"] == []


def test_correcting_makes_a_mask_of_each_object_in_one_step_of_undo(open_editor, project):
    apple, banana, _ = project["ids"]
    stroke = {"class_id": apple, "points": [[150, 150]], "radius": 2}
    editor = open_editor(tags=[apple, banana], scribbles=[stroke], done=True)
    before = editor.saved()
    editor.press("Shift+C", "Shift+C")
    labels = editor.saved()
    assert masks_of(labels) == [(apple, LEFT.sum()), (apple, RIGHT.sum()), (banana, BELOW.sum())]
    assert {mask["origin"] for mask in labels["masks"]} == {"suggestion"}
    assert (labels["tags"], labels["scribbles"], labels["done"]) == (
        before["tags"],
        before["scribbles"],
        False,
    )
    editor.click((600, 150))
    editor.press("Delete")
    assert editor.colour(600, 150, span=8) == GREY
    editor.press("Control+z", "Control+z")
    assert editor.saved() | {"revision": 0} == before | {"revision": 0}
    assert editor.colour(600, 150, span=8) != GREY


def test_a_persons_masks_keep_their_pixels(open_editor, project):
    apple, banana, pear = project["ids"]
    mine = disc(150, 150, 30) | RIGHT
    editor = open_editor(masks=[{"class_id": pear, "rle": encode(mine)}])
    button(editor.page, "Correct").click()
    assert masks_of(editor.saved()) == [
        (pear, mine.sum()),
        (apple, (LEFT & ~mine).sum()),
        (banana, BELOW.sum()),
    ]


@pytest.mark.parametrize(("answer", "boxes", "masks"), [("cancel", 2, 0), ("keep", 2, 3), ("replace", 1, 3)])
def test_boxes_go_only_at_the_persons_word_and_only_under_a_mask(open_editor, project, answer, boxes, masks):
    drawn = [{"class_id": project["ids"][0], "box": box} for box in ([20, 400, 90, 500], [70, 70, 230, 230])]
    editor = open_editor(boxes=drawn)
    editor.press("Shift+C")
    dialog(editor.page).get_by_label("Replace 1 box").set_checked(answer != "keep")
    button(dialog(editor.page), "Cancel" if answer == "cancel" else "Make the masks").click()
    expect(editor.objects).to_have_count(boxes + masks)
    labels = editor.saved()
    assert (labels["boxes"], len(labels["masks"])) == (drawn[:boxes], masks)


def test_objects_are_the_connected_pieces_and_specks_stay_together(open_editor, project):
    noise = np.zeros((600, 800), bool)
    # Runs that go on from the foot of one column to the head of the next must not join their pieces.
    noise[:40, :40], noise[-40:, :40] = np.random.default_rng(0).random((2, 40, 40)) < 0.35
    editor = open_editor(pseudo={project["ids"][0]: noise})
    editor.press("Shift+C")
    *objects, specks = (decode(mask["rle"]) for mask in editor.saved()["masks"])
    _, numbered = cv2.connectedComponents(noise.astype(np.uint8))
    large = [number for number, area in enumerate(np.bincount(numbered.ravel())) if number and area >= 9]
    assert {pixels.tobytes() for pixels in objects} == {(numbered == number).tobytes() for number in large}
    assert (specks == noise & ~np.isin(numbered, large)).all()


def test_an_image_without_one_says_what_to_do(page, project):
    Editor(page, project["images"][0]).open("?model=pseudo")
    expect(page.locator(".editor-note")).to_contain_text("Label it, then generate pseudo-labels")
    expect(page.get_by_label("Which model")).to_have_value("pseudo")
    expect(button(page, "Correct")).to_be_hidden()
