"""Crowds and difficult objects in the editor, and parts in its list of classes."""

from playwright.sync_api import expect

from tests.page.editor_support import GREY, Editor, put_labels
from tests.page.support import button, dialog, visit


def test_flags_outlast_every_edit_and_a_crowd_s_box_has_no_mask(page, api, project):
    box = {"class_id": project["ids"][0], "box": [100, 100, 300, 300], "difficult": True}
    put_labels(api, project["images"][0], boxes=[box])
    editor = Editor(page, project["images"][0]).open()
    editor.wait_for_change((200, 200), GREY)
    crowd = button(page, "Mark apple as a crowd")
    crowd.click()
    assert editor.saved()["boxes"] == [box | {"crowd": True}]
    assert editor.colour(200, 200) == GREY

    crowd.click()
    editor.canvas.focus()
    editor.press("Enter")
    crowd.click()
    editor.press("m")
    editor.drag((280, 200), (340, 200))
    editor.press("s")
    with page.expect_response("**/masks"):
        editor.click((400, 200))
    editor.wait_for_change((400, 210), GREY)
    [mask] = editor.saved()["masks"]
    assert (mask["crowd"], mask["difficult"]) == (True, True)
    expect(editor.objects).to_have_text(["applecrowd, difficult"])

    put_labels(api, project["images"][0], masks=[mask | {"unsplit": True}])
    page.reload()
    expect(editor.objects).to_have_text(["applecrowd, difficult, unsplit"])
    editor.press("v")
    editor.click((310, 200))
    editor.press("m")
    editor.drag((310, 200), (310, 60))
    [painted] = editor.saved()["masks"]
    assert painted["rle"] != mask["rle"]
    assert painted["unsplit"]


def test_a_part_is_listed_under_its_object(page, project):
    visit(page, project, "/classes")
    button(page, "Make apple a part of a class").click()
    dialog(page).get_by_label("Part of").select_option(label="pear")
    button(dialog(page), "Save").click()
    expect(page.locator(".class-title")).to_have_text(["banana", "pear", "applepart of pear"])
    expect(button(page, "Make pear a part of a class")).to_have_count(0)

    editor = Editor(page, project["images"][0]).open()
    editor.press("3")
    expect(page.locator(".editor-row[data-part][data-current]")).to_contain_text("apple")
