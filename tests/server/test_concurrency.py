"""Writers that run beside one another on PostgreSQL must end as if they had taken turns."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from tests.server.support import at_once, ok
from twoclicks_core.tables import Image


def put(client, image_id, revision, **labels):
    return client.put(f"/api/images/{image_id}/labels", json={"revision": revision, **labels})


def test_of_saves_on_one_revision_exactly_one_wins(site):
    image_id = site.add_image()
    saves = [partial(put, site.admin, image_id, 0, boxes=[site.box()] * count) for count in range(1, 7)]
    replies = at_once(*saves)
    assert sorted(reply.status_code for reply in replies) == [200, *[409] * 5]
    [winner] = [reply.json() for reply in replies if reply.is_success]
    assert site.labels(image_id) == winner
    assert ok(site.admin.get(f"{site.project}/dashboard"))["classes"][0]["boxes"] == len(winner["boxes"])


def test_saves_during_a_merge_all_count_for_the_class_that_remains(site):
    image_ids = site.add_images(*"abcd")
    boxes = [site.box(site.cat), site.box(site.dog), site.box(site.dog)]

    def draw(image_id):
        for revision in range(3):
            ok(put(site.admin, image_id, revision, boxes=boxes[: revision + 1]))

    def merge():
        draw(image_ids[0])
        ok(site.admin.post(f"/api/classes/{site.dog}/merge", json={"into": site.cat}))

    at_once(merge, *(partial(draw, image_id) for image_id in image_ids[1:]))
    [use] = ok(site.admin.get(f"{site.project}/dashboard"))["classes"]
    assert (use["class_id"], use["images"], use["boxes"]) == (site.cat, 4, 12)
    assert [site.image(image_id)["class_ids"] for image_id in image_ids] == [[site.cat]] * 4


def test_a_bulk_change_and_saves_lose_nothing_of_each_other(site):
    image_ids = site.add_images(*"abcde")
    tag = {"image_ids": image_ids, "action": "tag", "class_id": site.dog}

    def add_box(image_id):
        while put(site.admin, image_id, **site.labels(image_id) | {"boxes": [site.box()]}).status_code == 409:
            pass

    bulk = partial(site.admin.post, f"{site.project}/images/bulk", json=tag)
    at_once(bulk, *(partial(add_box, image_id) for image_id in image_ids))
    for labels in map(site.labels, image_ids):
        assert (labels["revision"], labels["tags"], len(labels["boxes"])) == (2, [site.dog], 1)


def test_people_who_open_each_others_next_images_never_deadlock(site):
    image_ids = site.add_images(*"abcd")

    def browse(person, first):
        for _ in range(4):
            ok(person.post(f"/api/images/{first}/open", json={"next": image_ids[::-1]}))

    people = [site.member(f"user {number}") for number in image_ids]
    at_once(*(partial(browse, *pair) for pair in zip(people, image_ids, strict=True)))
    assert [site.image(key)["leased_by"]["id"] for key in image_ids] == [one.user_id for one in people]


def test_the_queue_is_not_empty_because_its_last_image_is_being_written(site):
    image_id = site.add_image()
    with ThreadPoolExecutor() as pool:
        with site.database.write(shared=True) as session:
            session.get_one(Image, image_id, with_for_update=True)
            asked = pool.submit(site.admin.post, f"{site.project}/queue/next")
            wait([asked], timeout=0.3)
        assert [image["id"] for image in ok(asked.result())["images"]] == [image_id]
