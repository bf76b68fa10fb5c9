import pytest

from tests.server.support import HEIGHT, WIDTH, at_once, ok, refused, ring
from twoclicks_core.label_store import iter_labelled
from twoclicks_core.tables import Image

STROKE = {"class_id": None, "points": [[1, 2], [-5, 4.5]], "radius": 2}


def add_class(site, name):
    return ok(site.admin.post(f"{site.project}/classes", json={"name": name}))["id"]


def test_every_kind_goes_there_and_back(site):
    image_id = site.add_image()
    assert site.labels(image_id)["revision"] == 0
    sent = {
        "boxes": [site.box() | {"origin": "suggestion", "clicks": [{"x": 5, "y": 5, "positive": False}]}],
        "scribbles": [STROKE, STROKE | {"erase": True}],
        "tags": [site.dog],
        "masks": [{"class_id": site.cat, "rle": ring()}],
        "done": True,
        "done_regions": [{"box": [0, 0, 9, 9], "class_ids": [site.cat]}],
    }
    saved = site.save(image_id, **sent)
    assert saved == site.labels(image_id) == {**sent, "revision": 1, "done_class_ids": [site.cat, site.dog]}
    assert site.save(image_id, **saved) == {**saved, "revision": 2}
    image = site.image(image_id)
    assert (image["label_count"], image["class_ids"]) == (5, [site.cat, site.dog])


def test_an_overhanging_box_is_clipped(site):
    saved = site.save(site.add_image(), boxes=[{"class_id": site.cat, "box": [-5, 3.5, 900, 900]}])
    assert saved["boxes"][0]["box"] == [0, 3.5, WIDTH, HEIGHT]


@pytest.mark.parametrize(
    ("labels", "record", "words"),
    [
        (
            {"boxes": [{"class_id": 1, "box": [1, 1, 5, 5]}, {"class_id": 1, "box": [5, 5, 5, 9]}]},
            "boxes[1]",
            "empty",
        ),
        ({"boxes": [{"class_id": 1, "box": [WIDTH, 0, 99, 9]}]}, "boxes[0]", "outside the 64 x 48"),
        ({"boxes": [{"class_id": 77, "box": [0, 0, 9, 9]}]}, "boxes[0]", "no class 77"),
        ({"boxes": [{"class_id": 1, "box": [0, 0, 9]}]}, "boxes[0].box", "required"),
        ({"boxes": [{"class_id": 1, "box": [0, 0, 9, "NaN"]}]}, "boxes[0].box[3]", "finite"),
        ({"tags": [10**30]}, "tags", "no class"),
        ({"scribbles": [STROKE | {"points": []}]}, "scribbles[0].points", "at least 1"),
        ({"scribbles": [STROKE | {"points": [[1e30, 0]]}]}, "scribbles[0]", "far outside"),
        ({"masks": [{"class_id": 1, "rle": ring(HEIGHT, WIDTH)}]}, "masks[0]", "[48, 64]"),
        (
            {"masks": [{"class_id": 1, "rle": {"size": [48, 64], "counts": "55"}}]},
            "masks[0]",
            "do not add up",
        ),
        ({"done_regions": [{"box": [99, 99, 100, 100]}]}, "done_regions[0]", "outside"),
        ({"done": True, "done_class_ids": [77]}, "done_class_ids", "no class 77"),
    ],
)
def test_a_bad_label_is_named_and_nothing_changes(site, labels, record, words):
    image_id = site.add_image()
    before = site.save(image_id, tags=[site.cat])
    detail = refused(site.admin.put(f"/api/images/{image_id}/labels", json={"revision": 1, **labels}), 422)
    assert detail.startswith(record)
    assert words in detail
    assert site.labels(image_id) == before


def test_nothing_here_differs_from_unlabelled(site):
    empty, cleared, _ = site.add_images(*"abc")
    site.save(empty, done=True)
    assert site.save(cleared, tags=[site.cat])["done_class_ids"] is None
    assert site.image(cleared)["state"] == "started"
    site.save(cleared)
    states = [(image["state"], image["nothing_here"]) for image in map(site.image, (empty, cleared))]
    assert states == [("done", True), ("unlabelled", False)]
    with site.database.read() as session:
        assert [image.id for image, _ in iter_labelled(session, site.project_id)] == [empty]


def test_a_class_added_later_is_unknown_until_drawn_or_done_again(site):
    image_id = site.add_image()
    site.save(image_id, boxes=[site.box()], done=True, done_regions=[{"box": [0, 0, 9, 9]}])
    old = [site.cat, site.dog]
    bird, fish = add_class(site, "bird"), add_class(site, "fish")
    labels = site.save(image_id, **site.labels(image_id))
    assert labels["done_class_ids"] == labels["done_regions"][0]["class_ids"] == old
    assert site.save(image_id, **labels | {"revision": 2, "tags": [bird]})["done_class_ids"] == [*old, bird]
    assert site.save(image_id, done=True)["done_class_ids"] == [*old, bird, fish]


def test_a_stale_save_overwrites_nothing_and_both_versions_can_be_kept(site):
    ada, image_id = site.member("Ada"), site.add_image()
    path = f"/api/images/{image_id}"
    hers, mine = site.save(image_id, by=ada, boxes=[site.box()]), {"revision": 0, "tags": [site.dog]}
    response = site.admin.put(f"{path}/labels", json=mine)
    assert "revision 1" in refused(response, 409)
    assert (response.json()["current"], response.json()["saved_by"]) == (hers, "Ada")
    refused(site.admin.put(f"{path}/labels", json=hers | {"revision": 0}), 409)

    kept = ok(site.admin.post(f"{path}/history", json=mine))
    assert site.labels(image_id) == hers
    history = ok(site.admin.get(f"{path}/history"))
    assert [(entry["user_name"], entry["conflict"]) for entry in history] == [("admin", True), ("Ada", False)]
    restored = ok(site.admin.put(f"{path}/labels", json=ok(site.admin.get(f"{path}/history/{kept['id']}"))))
    assert (restored["tags"], restored["boxes"], restored["revision"]) == ([site.dog], [], 2)
    assert ok(site.admin.get(f"{path}/history/{history[1]['id']}"))["boxes"] == hers["boxes"]


def test_of_many_saves_at_once_exactly_one_wins(site):
    path = f"/api/images/{site.add_image()}/labels"
    bodies = [{"revision": 0, "boxes": [{"class_id": site.cat, "box": [0, 0, n, n]}]} for n in range(1, 9)]
    replies = at_once(*[lambda body=body: site.admin.put(path, json=body) for body in bodies])
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
    assert [reply.json() for reply in replies if reply.is_success] == [ok(site.admin.get(path))]


def test_a_save_asks_for_the_image_to_be_looked_at_again(site):
    image_id = site.add_image()
    site.change(Image, image_id, prepared=True, doubt=0.9, doubt_note="Looks like a dog")
    site.workers.sent.clear()
    site.save(image_id, tags=[site.cat])
    image = site.image(image_id)
    assert (image["prepared"], image["doubt"], image["doubt_note"]) == (False, None, None)
    assert site.workers.sent == [("wake", {})]


def test_a_draft_of_a_deleted_image_is_still_saved(site):
    image_id = site.add_image()
    ok(site.admin.delete(f"/api/images/{image_id}"))
    assert site.save(image_id, tags=[site.cat])["revision"] == 1
    with site.database.read() as session:
        assert not list(iter_labelled(session, site.project_id))


def test_an_outsiders_large_save_is_refused_before_it_is_parsed(site):
    image_id, outsider = site.add_image(), site.member("Eve", project_id=site.add_project("Other")["id"])
    broken = {"content": b"{" * 20_000, "headers": {"Content-Type": "application/json"}}
    refused(outsider.put(f"/api/images/{image_id}/labels", **broken), 404)
    refused(site.admin.put(f"/api/images/{image_id}/labels", **broken), 422)
