import pytest

from tests.server.support import HEIGHT, at_once, ok, refused
from twoclicks_core.tables import Image, now


@pytest.fixture
def ada(site):
    return site.member("Ada")


@pytest.fixture
def bob(site):
    return site.member("Bob")


def take(site, client, **body):
    images = ok(client.post(f"{site.project}/queue/next", json={"order": "name", **body}))["images"]
    return "".join(image["name"] for image in images)


def review(site, image_id, verdict, revision=None):
    body = {"verdict": verdict, "revision": revision or site.image(image_id)["revision"]}
    return site.admin.post(f"/api/images/{image_id}/review", json=body)


def assign(site, image_id, client):
    body = {"image_ids": [image_id], "action": "assign", "user_id": client.user_id}
    ok(site.admin.post(f"{site.project}/images/bulk", json=body))


def test_people_who_ask_at_once_get_different_images(site):
    site.add_images(*"abcdefghij")
    people = [site.member(f"user {number}") for number in range(6)]
    taken = at_once(*[lambda person=person: take(site, person, count=2) for person in people])
    assert sorted("".join(taken)) == list("abcdefghij")


def test_the_queue_gives_the_most_useful_and_leaves_out_the_finished(site, ada):
    done, skipped, deleted, _, dull, useful = site.add_images(*"abcdef")
    site.save(done, done=True)
    assert ok(ada.post(f"/api/images/{skipped}/skip"))["state"] == "skipped"
    assert ok(ada.post(f"/api/images/{done}/skip"))["state"] == "done"
    ok(site.admin.delete(f"/api/images/{deleted}"))
    site.change(Image, dull, usefulness=0.1)
    site.change(Image, useful, usefulness=0.9)
    assert take(site, ada, order="useful", count=3) == "fed"
    assert take(site, ada, count=3, exclude=[dull]) == "df"


def test_a_lease_holds_until_it_is_released_or_lapses(site, ada, bob):
    [image_id] = site.add_images("a")
    path = f"/api/images/{image_id}"
    assert (take(site, ada), take(site, ada), take(site, bob)) == ("a", "a", "")
    assert ok(bob.post(f"{path}/open"))["leased_by"] == {"id": ada.user_id, "name": "Ada"}
    ok(bob.post(f"{path}/release"))
    assert take(site, bob) == ""
    ok(ada.post(f"{path}/release"))
    assert take(site, bob) == "a"
    site.change(Image, image_id, leased_until=now())
    assert site.image(image_id)["leased_by"] is None
    assert take(site, ada) == "a"


def test_opening_has_the_image_and_the_next_prepared_in_order(site, ada):
    first, second, third = site.add_images(*"abc")
    ok(ada.post(f"/api/images/{second}/open", json={"next": [third, first]}))
    with site.database.read() as session:
        wanted = [session.get_one(Image, image_id).wanted_at for image_id in (second, third, first)]
    assert wanted[0] > wanted[1] > wanted[2]
    assert ("warm", {"image_id": second}) in site.workers.sent


def test_assigned_images_go_first_and_to_no_one_else(site, ada, bob):
    assign(site, site.add_images(*"abc")[2], ada)
    assert take(site, ada) == "c"
    ok(ada.post("/api/images/3/release"))
    assert take(site, bob, count=3) == "ab"
    ok(site.admin.delete(f"{site.project}/members/{ada.user_id}"))
    assert take(site, bob, count=3) == "abc"


def test_a_returned_image_goes_back_to_its_labeller(site, ada, bob):
    _, image_id = site.add_images("a", "b")
    site.save(image_id, by=ada, boxes=[site.box()], done=True)
    site.save(image_id, boxes=[site.box(site.dog)], done=True)  # The reviewer's touch-up leaves it hers.
    assert ok(review(site, image_id, "return"))["state"] == "returned"
    assert (take(site, bob, count=3), take(site, ada)) == ("a", "b")
    site.save(image_id, by=ada, boxes=[site.box()])
    assert site.image(image_id)["state"] == "returned"
    site.save(image_id, by=ada, boxes=[site.box()], done=True)
    assert site.image(image_id)["state"] == "done"


def test_a_returned_image_can_be_skipped(site, ada):
    [image_id] = site.add_images("a")
    site.save(image_id, by=ada, done=True)
    ok(review(site, image_id, "return"))
    assert ok(ada.post(f"/api/images/{image_id}/skip"))["state"] == "skipped"
    assert take(site, ada) == ""


def test_a_returned_image_of_someone_who_left_goes_to_anyone(site, ada, bob):
    [image_id] = site.add_images("a")
    site.save(image_id, by=ada, done=True)
    ok(review(site, image_id, "return"))
    ok(site.admin.delete(f"{site.project}/members/{ada.user_id}"))
    assert take(site, bob) == "a"


def test_acceptance_is_of_the_labels_that_the_reviewer_saw(site, ada):
    image_id = site.add_image()
    site.save(image_id, by=ada, boxes=[site.box()])
    assert "not done" in refused(review(site, image_id, "accept"), 422)
    labels = site.save(image_id, by=ada, boxes=[site.box()], done=True)
    assert "changed" in refused(review(site, image_id, "accept", revision=1), 409)
    ok(review(site, image_id, "accept"))
    site.save(image_id, by=ada, **labels)
    assert site.image(image_id)["state"] == "accepted"
    site.save(image_id, by=ada, boxes=[site.box(site.dog)], done=True)
    assert site.image(image_id)["state"] == "done"


def test_a_comment_is_pinned_and_resolved(site, ada):
    path = f"/api/images/{site.add_image()}/comments"
    comment = ok(site.admin.post(path, json={"x": 3.5, "y": 999, "text": "<b>Two</b> cats\nhere"}))
    assert [comment[key] for key in ("x", "y", "text", "user_name")] == [
        3.5,
        HEIGHT,
        "<b>Two</b> cats\nhere",
        "admin",
    ]
    ok(ada.patch(f"/api/comments/{comment['id']}", json={"resolved": True}))
    assert ok(ada.get(path)) == [comment | {"resolved": True}]
    refused(ada.post(path, json={"x": 0, "y": 0, "text": " "}), 422)
