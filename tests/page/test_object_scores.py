"""The scores of object models on the models page."""

from playwright.sync_api import expect

from tests.page.support import TABLET, visit
from tests.support.objects import found, labelled, strip, true_mask
from twoclicks_worker.pipeline.objects.score_records import score_records
from twoclicks_worker.pipeline.objects.scoring import ObjectScoreboard


def test_every_score_and_the_kinds_of_error_are_shown(
    new_page, make_project, give_model, check_accessibility
):
    project = make_project(images=0)
    classes = {one["id"]: one["name"] for one in project["classes"]}
    apple, banana, _ = classes
    board = ObjectScoreboard("parts", classes, {banana: apple}, 0.5)
    example = labelled(masks=[true_mask(apple, strip(0, 100)), true_mask(banana, strip(0, 20))])
    objects = [found(1, strip(0, 62), 0.9), found(2, strip(150, 160), 0.8), found(2, strip(0, 20), 0.7, 0)]
    board.add(1, example, objects)
    give_model(project, "parts", scores=[record | {"worst": []} for record in score_records(board)])
    page = new_page(viewport=TABLET)
    visit(page, project, "/models")

    expect(page.locator(".benchmark").first.locator("> div")).to_have_text(
        ["AP^r 0.575.0%", "AP^r 0.725.0%", "AP^r_vol58.3%", "COCO AP40.0%", "Parts alone50.0%"]
    )
    expect(page.locator(".benchmark").nth(1)).to_have_text("AP^r_part100.0%")
    expect(page.locator(".benchmark").nth(2)).to_contain_text("CorLoc50.0%")
    for name, cells in ("apple", ["100.0%", "0.0%", "66.7%", "30.0%"]), ("Background", ["1", "25.0%"]):
        expect(page.get_by_role("row", name=name).first.get_by_role("cell")).to_have_text([name, *cells])
    check_accessibility(page)
