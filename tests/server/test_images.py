import pytest
from sqlalchemy import event

from tests.server.support import ok, refused
from twoclicks_core.tables import Image, Project


def bulk(site, image_ids, action, by=None, **more):
    body = {"image_ids": image_ids, "action": action, **more}
    return ok((by or site.admin).post(f"{site.project}/images/bulk", json=body))["changed"]


def test_names_are_in_the_order_people_expect_and_come_in_pages(site):
    site.add_images("f10.jpg", "F2.jpg", "a/z.jpg", "f1.jpg")
    assert site.names() == ["a/z.jpg", "f1.jpg", "F2.jpg", "f10.jpg"]
    page = ok(site.admin.get(f"{site.project}/images?offset=1&limit=2&state=&class_id="))
    assert (page["total"], [row["name"] for row in page["items"]]) == (4, ["f1.jpg", "F2.jpg"])
    assert "limit" in refused(site.admin.get(f"{site.project}/images?limit=5000"), 422)


def test_filters_and_orders(site):
    ada = site.member("Ada")
    names = ["day/a.jpg", "day/deep/b.jpg", "daylight/c.jpg", "z 100%.jpg"]
    a, b, c, z = site.add_images(*names)
    site.save(a, by=ada, boxes=[site.box()], done=True)
    site.save(b, tags=[site.dog])
    bulk(site, [c], "assign", user_id=ada.user_id)
    site.change(Image, b, doubt=0.9)
    site.change(Image, c, usefulness=0.1)
    site.change(Image, z, usefulness=0.7)
    for query, expected in [
        ({"state": "done"}, [0]),
        ({"state": "unlabelled", "folder": "daylight"}, [2]),
        ({"class_id": site.dog}, [1]),
        ({"person_id": ada.user_id}, [0, 2]),
        ({"folder": "day"}, [0, 1]),
        ({"name": "DEEP"}, [1]),
        ({"name": "%"}, [3]),
        ({"name": "' or 1=1 --"}, []),
        ({"doubtful": True}, [1]),
        ({"order": "useful"}, [3, 2, 0, 1]),
        ({"order": "doubt"}, [1, 0, 2, 3]),
    ]:
        assert site.names(**query) == [names[index] for index in expected], query


@pytest.mark.parametrize(
    ("index", "previous", "following"), [(0, "", "bc"), (1, "a", "cd"), (3, "cb", "e"), (4, "dc", "")]
)
def test_neighbours_include_an_image_that_has_left_the_filter(site, index, previous, following):
    image_id = site.add_images(*"abcde")[index]
    site.save(image_id, done=True)
    near = ok(site.admin.get(f"/api/images/{image_id}/neighbours?state=unlabelled&count=2"))
    assert ["".join(row["name"] for row in near[side]) for side in ("previous", "next")] == [
        previous,
        following,
    ]
    assert (near["position"], near["total"]) == (index + 1, 5)


def test_a_deleted_image_keeps_its_labels_and_can_come_back(site):
    image_id = site.add_image()
    saved = site.save(image_id, boxes=[site.box()])
    site.change(Project, site.project_id, live_revision_id=1)
    ok(site.admin.delete(f"/api/images/{image_id}"))
    assert (site.names(), site.names(deleted=True)) == ([], ["a.jpg"])
    with site.database.read() as session:
        assert session.get_one(Project, site.project_id).live_revision_id == 0
    ok(site.admin.post(f"/api/images/{image_id}/restore"))
    assert (site.names(), site.labels(image_id)) == (["a.jpg"], saved)
    assert (bulk(site, [image_id], "delete"), bulk(site, [image_id], "delete")) == (1, 0)
    assert bulk(site, [image_id], "restore") == 1


def test_tagging_many_adds_to_what_is_there(site):
    boxed, tagged, blank = site.add_images("a", "b", "c")
    site.save(boxed, boxes=[site.box()])
    site.save(tagged, tags=[site.dog], done=True)
    assert bulk(site, [boxed, tagged, blank, blank], "tag", class_id=site.dog) == 2
    labels = site.labels(boxed)
    assert (labels["tags"], labels["boxes"], labels["revision"]) == ([site.dog], [site.box()], 2)

    assert bulk(site, [tagged], "untag", class_id=site.dog) == 1
    assert (site.image(tagged)["state"], site.image(tagged)["nothing_here"]) == ("unlabelled", False)
    body = {"image_ids": [blank], "action": "tag"}
    assert "class_id" in refused(site.admin.post(f"{site.project}/images/bulk", json=body), 422)
    body = {"image_ids": [blank], "action": "assign", "user_id": 99}
    assert "not a member" in refused(site.admin.post(f"{site.project}/images/bulk", json=body), 422)


def test_a_tag_never_makes_done_promise_more(site):
    stroke = {"class_id": site.cat, "points": [[5, 5]]}
    kinds = [{"boxes": [site.box()]}, {"tags": [site.cat]}, {"scribbles": [stroke]}, {}]
    image_ids = site.add_images(*"abcd")
    for image_id, labels in zip(image_ids, kinds, strict=True):
        site.save(image_id, done=True, **labels)
    bulk(site, image_ids, "tag", class_id=site.dog)
    assert [site.labels(image_id)["done"] for image_id in image_ids] == [True, True, False, False]


def test_only_done_ends_a_return(site):
    image_id = site.add_image()
    site.save(image_id, boxes=[site.box()], done=True)
    ok(site.admin.post(f"/api/images/{image_id}/review", json={"verdict": "return", "revision": 1}))
    for action, state in ("tag", "returned"), ("untag", "returned"), ("done", "done"):
        assert bulk(site, [image_id], action, class_id=site.dog) == 1
        assert site.image(image_id)["state"] == state


def test_mark_done_takes_only_whole_images_with_boxes_or_tags(site):
    ada = site.member("Ada")
    boxed, tagged, crowded, _ = site.add_images(*"abcd")
    site.save(boxed, by=ada, boxes=[site.box()])
    site.save(tagged, tags=[site.cat])
    site.save(crowded, boxes=[site.box()], done_regions=[{"box": [0, 0, 30, 30]}])
    assert ok(site.admin.get(f"{site.project}/summary"))["awaiting_done"] == 2
    assert ok(site.admin.post(f"{site.project}/mark-done")) == {"changed": 2}
    assert site.names(state="done") == ["a", "b"]
    assert site.labels(boxed)["done_class_ids"] == [site.cat, site.dog]
    assert site.image(boxed)["labelled_by_id"] == ada.user_id


def test_queries_do_not_grow_with_the_project(site):
    def grow(count):
        with site.database.write() as session:
            rows = [
                Image(
                    project_id=site.project_id, name=f"{count}/{n}", digest=f"{count}-{n}", width=9, height=9
                )
                for n in range(count)
            ]
            session.add_all(rows)
        assert bulk(site, [row.id for row in rows[: count // 25]], "tag", class_id=site.cat) == count // 25

    def queries():
        seen = []

        def note(_connection, _cursor, statement, parameters, *_):
            seen.append(statement)
            assert len(parameters) <= 1000

        event.listen(site.database.engine, "before_cursor_execute", note)
        for path in ("", "/images?limit=1000", "/summary", "/dashboard"):
            ok(site.admin.get(site.project + path))
        ok(site.admin.get("/api/images/1/neighbours"))
        event.remove(site.database.engine, "before_cursor_execute", note)
        return len(seen)

    grow(25)
    few = queries()
    grow(3000)
    assert queries() == few
    assert ok(site.admin.get(site.project))["image_count"] == 3025
