"""Models of objects on the models page and in the editor."""

from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.page.editor_support import Editor, belief, disc, encode
from tests.page.support import as_file, button, choose_files, scene_bytes, visit


def test_objects_are_counted_at_a_threshold_and_suggested(
    page, make_project, give_model, check_accessibility
):
    project = make_project(images=1)
    apple, model_id = project["classes"][0]["id"], give_model(project, "instance")
    objects = [
        {"id": number, "class_id": apple, "name": "apple", "score": score, "area": 1, "parent_id": None}
        | {"box": [x - 50, 150, x + 50, 250], "rle": encode(disc(x, 200, 50))}
        for number, x, score in [(1, 100, 0.9), (2, 190, 0.8), (3, 500, 0.3)]
    ]

    def answer(route):
        [threshold] = parse_qs(urlsplit(route.request.url).query).get("threshold", [0.5])
        reached = [one for one in objects if one["score"] >= float(threshold)]
        route.fulfill(json={"width": 800, "height": 600, "objects": reached})

    page.route("**/api/models/*/predict*", answer)
    page.route("**/predictions/*", answer)
    visit(page, project, "/models")
    expect(page.locator(".model-card")).to_contain_text("instance, fast, auto · threshold 0.50")
    expect(page.get_by_label("Results as")).to_have_value("coco")
    page.locator(".gallery").scroll_into_view_if_needed()
    expect(page.locator(".gallery .badge")).to_have_text("2 found")
    choose_files(page, button(page, "Choose a photo"), as_file("photo.jpg", scene_bytes(0)))
    figure = page.get_by_role("figure")
    expect(figure.get_by_role("img", name="Predicted: 2 apple")).to_be_visible()
    page.get_by_label("Threshold").fill("0.2")
    expect(figure.get_by_role("status")).to_have_text("3 objectsapple3")
    check_accessibility(page)
    with page.expect_download() as download, page.expect_request("**/predict?format=json&threshold=0.2"):
        button(page, "JSON").click()
    assert download.value.suggested_filename == "photo-objects.json"

    suggestions = [
        {key: one[key] for key in ("class_id", "box", "score")} | {"detected": True} for one in objects
    ]
    replies = [belief(detector_id=model_id, detecting=True)]
    editor = Editor(page, project["images"][0])
    page.route("**/live", lambda route: route.fulfill(json=replies[-1]))
    editor.open()
    expect(page.get_by_text("Model 1 is looking for objects…")).to_be_visible()
    replies.append(belief(detector_id=model_id, suggestions=suggestions))
    expect(editor.objects).to_have_count(3)
    # A box around two of them is neither.
    editor.drag((20, 100), (300, 300))
    assert len(editor.saved()["boxes"]) == 1
    expect(editor.objects).to_have_count(4)
