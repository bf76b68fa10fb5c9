"""True masks and scribbles: clicks, polygons, brushes, and what the stage shows of them."""

import numpy as np
from playwright.sync_api import expect

from tests.page.editor_support import GREY, Editor, answer_masks, decode, disc, encode, put_labels
from tests.page.support import button
from tests.support import wait_for
from twoclicks_core.samples import scene


def only_mask(editor):
    labels = editor.saved()
    assert labels["boxes"] == []
    [mask] = labels["masks"]
    return decode(mask["rle"])


def test_the_pages_run_lengths_agree_with_pycocotools(editor):
    random = np.random.default_rng(0)
    shapes = [np.zeros((5, 7), bool), np.ones((5, 7), bool), disc(300, 200, 150)]
    pairs = [(a, random.random(a.shape) < 0.5) for a in [*shapes, *(random.random((20, 9, 31)) < 0.7)]]
    script = """async (pairs) => {
        const { decodeRle, encodeRle, unite, intersect, subtract } = await import("/static/editor/rle.js");
        return pairs.map((pair) => pair.map(decodeRle)).map(([a, b]) => ({
            area: a.area,
            bounds: a.bounds,
            results: [a, unite(a, b), intersect(a, b), subtract(a, b)].map(encodeRle),
        }));
    }"""
    replies = editor.page.evaluate(script, [[encode(a), encode(b)] for a, b in pairs])
    for (a, b), reply in zip(pairs, replies, strict=True):
        rows, columns = np.nonzero(a)
        bounds = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] if a.any() else [0] * 4
        results = [encode(pixels) for pixels in (a, a | b, a & b, a & ~b)]
        assert reply == {"area": a.sum(), "bounds": bounds, "results": results}


def test_clicks_are_saved_with_their_box_and_accepting_keeps_the_hole(editor):
    editor.click((100, 100), (300, 300))
    editor.press("s")
    editor.click((115, 115))
    editor.click((200, 200), button="right")
    [box] = editor.saved()["boxes"]
    assert [click["positive"] for click in box["clicks"]] == [True, False]
    wait_for(lambda: editor.colour(205, 210) == GREY != editor.colour(200, 270))
    editor.press("Enter")
    mask = only_mask(editor)
    assert (mask[115, 115], mask[200, 200], mask[270, 200]) == (True, False, True)
    assert editor.saved()["masks"][0]["origin"] == "prompt"
    editor.press("Control+z")
    assert editor.saved()["boxes"] == [box]


def test_brushing_a_boxs_mask_leaves_a_true_mask_in_two_pieces(editor):
    editor.click((100, 100), (300, 300))
    editor.wait_for_change((200, 200), GREY)
    editor.press("m")
    editor.drag((500, 200), (600, 200))
    editor.press("e")
    editor.drag((190, 200), (210, 200))
    mask = only_mask(editor)
    assert (mask[200, 550], mask[200, 400], mask[200, 200], mask[250, 200]) == (True, False, False, True)
    editor.page.reload()
    editor.expect_image(editor.image)
    assert editor.colour(200, 200) == editor.colour(400, 200) == GREY
    assert editor.colour(550, 200) == editor.colour(200, 250) != GREY


def test_one_click_makes_a_mask_and_enter_starts_the_next(editor):
    editor.press("s")
    editor.click((100, 100), (300, 100))
    editor.press("Enter")
    editor.click((500, 400))
    expect(editor.objects).to_have_count(2)
    wait_for(lambda: editor.colour(310, 110) != GREY)
    masks = [decode(mask["rle"]) for mask in editor.saved()["masks"]]
    assert sorted((mask[100, 100], mask[100, 300], mask[400, 500]) for mask in masks) == [
        (False, False, True),
        (True, True, False),
    ]


def test_a_class_key_starts_the_next_object_before_the_last_mask_has_come(editor, project):
    held = []
    editor.page.route("**/masks", lambda route: held.append(route), times=1)
    editor.press("s")
    editor.click((100, 100))
    editor.press("2")
    editor.click((500, 400))
    expect(editor.objects).to_have_count(1)
    answer_masks(held[0])
    expect(editor.objects).to_have_count(2)
    masks = {mask["class_id"]: decode(mask["rle"]) for mask in editor.saved()["masks"]}
    apple, banana = (masks[class_id] for class_id in project["ids"][:2])
    assert (apple[100, 100], apple[400, 500], banana[100, 100], banana[400, 500]) == (
        True,
        False,
        False,
        True,
    )


def test_a_polygon_is_added_to_a_mask_without_holding_a_key(editor):
    editor.press("p")
    editor.click((100, 100), (200, 100), (200, 200), (100, 100))
    button(editor.page, "Add").click()
    editor.click((400, 100), (500, 100), (500, 200), (400, 100))
    mask = only_mask(editor)
    assert (mask[120, 180], mask[120, 300], mask[120, 480]) == (True, False, True)


def test_a_polygon_makes_a_mask_and_a_second_cuts_a_ring(editor):
    editor.press("p")
    editor.click((100, 100), (400, 100), (700, 50))
    editor.press("Backspace")
    editor.click((400, 400), (100, 400), (100, 100))
    editor.press("x")
    editor.click((200, 200), (300, 200), (300, 300), (200, 300))
    editor.press("Enter")
    ring = np.zeros((600, 800), bool)
    ring[100:400, 100:400] = True
    ring[200:300, 200:300] = False
    assert (only_mask(editor) != ring).mean() < 0.003


def test_the_mask_brush_starts_a_mask_and_brackets_size_it(editor):
    editor.press("m", *"]]]]]")
    editor.click((400, 300))
    radius = int(editor.page.get_by_label("Size").input_value()) / 2
    assert radius > 15
    assert abs(only_mask(editor).sum() / (np.pi * radius**2) - 1) < 0.1


def test_scribbles_background_and_the_eraser(editor, project):
    editor.press("b", "2")
    editor.drag((100, 100), (300, 100))
    editor.press("0")
    editor.drag((100, 300), (300, 300))
    editor.press("e")
    editor.drag((200, 50), (200, 150))
    editor.drag((600, 50), (600, 150))
    strokes = editor.saved()["scribbles"]
    assert [(stroke["class_id"], "erase" in stroke) for stroke in strokes] == [
        (project["ids"][1], False),
        (None, False),
        (None, True),
    ]
    assert editor.colour(200, 100) == GREY != editor.colour(150, 100)
    editor.press(*"]]]]")
    editor.drag((80, 100), (320, 100))
    assert editor.saved()["scribbles"] == [strokes[1]]
    assert editor.get()["class_ids"] == []


def test_the_eraser_spares_hidden_scribbles(editor):
    editor.press("b")
    editor.drag((100, 100), (300, 100))
    editor.press("2")
    editor.drag((100, 300), (300, 300))
    before = editor.saved()["scribbles"]
    editor.press("Shift+H", "e", *"]]]]")
    editor.drag((200, 50), (200, 350))
    expect(editor.page.get_by_text("would erase a hidden scribble")).to_be_visible()
    assert editor.saved()["scribbles"] == before
    editor.drag((80, 100), (320, 100))
    assert editor.saved()["scribbles"] == before[1:]


def test_a_smaller_object_lies_on_top_in_either_order(page, api, blank_project):
    project = blank_project(images=3)
    small = {"class_id": project["ids"][0], "rle": encode(disc(400, 300, 50))}
    large = {"class_id": project["ids"][1], "rle": encode(disc(400, 300, 200))}
    colours = set()
    for image, masks in zip(project["images"], [[small], [small, large], [large, small]], strict=True):
        put_labels(api, image, masks=masks)
        colours.add(Editor(page, image).open().colour(400, 300))
    assert len(colours) == 1
    assert GREY not in colours


def test_two_hundred_masks_share_one_canvas(page, api, project):
    centres = [(20 + 40 * (number % 20), 30 + 60 * (number // 20)) for number in range(200)]
    masks = [{"class_id": project["ids"][0], "rle": encode(disc(x, y, 15))} for x, y in centres]
    put_labels(api, project["images"][0], masks=masks)
    editor = Editor(page, project["images"][0]).open()
    assert page.locator("canvas").count() == 1
    assert editor.colour(*centres[0]) == editor.colour(*centres[-1]) != GREY
    editor.press("v")
    editor.click(centres[77])
    editor.press("Delete")
    assert editor.saved()["masks"] == masks[:77] + masks[78:]


def test_drawing_goes_on_while_the_model_warms_up(editor):
    page = editor.page
    page.route("**/masks", lambda route: route.fulfill(status=503, json={"detail": "Downloading SAM: 43%."}))
    editor.click((100, 100), (300, 300), (400, 100), (600, 300))
    expect(page.get_by_text("Downloading SAM: 43%.")).to_be_visible()
    assert len(editor.boxes()) == 2
    button(page, "Accept mask").click()
    expect(page.get_by_text("mask is not ready yet")).to_be_visible()
    page.route("**/masks", lambda route: answer_masks(route))
    editor.wait_for_change((200, 200), GREY)
    editor.wait_for_change((500, 200), GREY)
    expect(page.get_by_text("Downloading SAM: 43%.")).to_be_hidden()


def test_a_mask_that_failed_is_asked_for_again(editor):
    editor.page.clock.install()
    editor.page.route("**/masks", lambda route: route.fulfill(status=500))
    editor.click((100, 100), (300, 300))
    expect(editor.page.get_by_text("A mask could not be made")).to_be_visible()
    editor.page.route("**/masks", lambda route: answer_masks(route))
    editor.page.clock.fast_forward(10_000)
    editor.wait_for_change((200, 200), GREY)


def test_a_late_mask_does_not_bring_back_what_was_deleted(editor):
    editor.press("s")
    editor.click((100, 100))
    expect(editor.objects).to_have_count(1)
    held = []
    editor.page.route("**/masks", lambda route: held.append(route))
    editor.click((200, 100))
    wait_for(lambda: editor.settle() or held)
    button(editor.page, "Delete apple").click()
    answer_masks(held[0])
    expect(editor.page.locator(".editor-working")).to_be_hidden()
    assert editor.saved()["masks"] == []


def test_the_real_model_finds_the_object_in_a_box(page, make_project):
    editor = Editor(page, make_project(images=1)["images"][0], stand_ins=False).open()
    _, box = scene(0).objects[0]
    with page.expect_response(lambda reply: reply.url.endswith("/masks") and reply.ok, timeout=300_000):
        editor.click(box[:2], box[2:])
    expect(page.locator(".editor-working")).to_have_text("")
    editor.press("Enter")
    mask, truth = only_mask(editor), scene(0).instances == 1
    assert (mask & truth).sum() / (mask | truth).sum() > 0.85
