"""The whole loop in one tool, as a newcomer meets it, with nothing stood in for."""

import re

from playwright.sync_api import expect

from tests.page.editor_support import Editor
from tests.page.support import (
    MODEL_TIMEOUT,
    PASSWORD,
    as_file,
    button,
    choose_files,
    dialog,
    drop,
    prediction_iou,
    scene_bytes,
)
from twoclicks_core.samples import CLASSES, scene

NEW_PHOTO = 50


def test_from_the_first_start_to_a_prediction(start_service, open_page, check_accessibility, tmp_path):
    service = start_service()
    page = open_page(service.url)
    page.goto("/")
    expect(page.get_by_text("It makes the first admin")).to_be_visible()

    page.goto(service.link)
    page.get_by_label("Name").fill("Ada")
    page.get_by_label("Password").fill(PASSWORD)
    check_accessibility(page)
    button(page, "Create account").click()
    button(page, "New project").click()
    page.get_by_label("Name").fill("Fruit")
    page.get_by_label("Classes").fill("\n".join(CLASSES))
    button(page, "Create project").click()

    for seed in range(5):
        (tmp_path / f"{seed}.jpg").write_bytes(scene_bytes(seed))
    drop(page, page.locator(".drop-zone"), *tmp_path.glob("*.jpg"))
    expect(page.locator(".tile img")).to_have_count(5)
    images = page.request.get("/api/projects/1/images").json()["items"]

    page.get_by_role("link", name="0.jpg").click()
    editor = Editor(page, images[0], stand_ins=False)
    with page.expect_response(lambda reply: reply.url.endswith("/masks") and reply.ok, timeout=MODEL_TIMEOUT):
        for seed in range(3):
            editor.expect_image(images[seed])
            for name, (x0, y0, x1, y1) in scene(seed).objects:
                editor.press("Escape", "r", str(CLASSES.index(name) + 1))
                editor.click((x0, y0), (x1, y1))
            assert len(editor.boxes()) == len(scene(seed).objects)
            if seed < 2:
                button(page, "Done").click()

    page.go_back()
    button(page, "Train").click()
    expect(dialog(page)).to_contain_text("1 image has boxes or tags but is not done")
    button(page, "Mark it done").click()
    expect(dialog(page)).to_contain_text("Marked 1 image done")
    button(page, "Start training").click()
    expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    expect(page.get_by_role("heading", name="Model 1")).to_be_visible(timeout=MODEL_TIMEOUT)
    assert page.request.get("/api/projects/1/summary").json()["states"]["done"] == 3

    assert prediction_iou(button(page, "Enlarge 3.jpg").locator("canvas"), 3) > 0.7
    choose_files(page, button(page, "Choose a photo"), as_file("new.jpg", scene_bytes(NEW_PHOTO)))
    assert prediction_iou(page.get_by_role("figure").locator("canvas"), NEW_PHOTO) > 0.7

    # The loop closes: the next image to label is the one that the model would learn most from.
    page.get_by_role("link", name="Images").click()
    useful = "/api/projects/1/images?state=unlabelled&order=useful"
    expect(page.locator(".preparing")).to_have_count(0, timeout=MODEL_TIMEOUT)
    before = page.request.get(useful).json()["items"][0]["id"]
    button(page, "Start labelling").click()
    expect(page).to_have_url(re.compile(r"queue=useful"))
    after = page.request.get(useful).json()["items"][0]["id"]
    assert re.search(rf"/images/({before}|{after})\?", page.url)
