from tests.server.support import ok, refused, ring
from twoclicks_core.label_store import active_classes, iter_labelled
from twoclicks_core.tables import LabelRevision


def merge(site, source, into):
    return site.admin.post(f"/api/classes/{source}/merge", json={"into": into})


def active(site):
    with site.database.read() as session:
        return [row.id for row in active_classes(session, site.project_id)]


def test_classes_keep_their_order_and_get_different_colours(site):
    names = ["plate", *map(str, range(99))]
    classes = ok(site.admin.post("/api/projects", json={"name": "Many", "classes": names}))["classes"]
    assert [row["name"] for row in classes] == names
    assert len({row["color"] for row in classes}) == 100


def test_a_name_is_used_once(site):
    assert "twice" in refused(
        site.admin.post("/api/projects", json={"name": "a", "classes": ["x", "X"]}), 422
    )
    assert "already" in refused(site.admin.post(f"{site.project}/classes", json={"name": " Cat "}), 409)
    refused(site.admin.patch(f"/api/classes/{site.dog}", json={"name": "cat"}), 409)
    changed = ok(site.admin.patch(f"/api/classes/{site.cat}", json={"name": "Cat", "color": "#AABBCC"}))
    assert (changed["id"], changed["name"], changed["color"]) == (site.cat, "Cat", "#aabbcc")
    refused(site.admin.patch(f"/api/classes/{site.cat}", json={"color": "red"}), 422)


def test_an_archived_class_keeps_its_labels_and_can_still_be_saved(site):
    image_id = site.add_image()
    ok(site.admin.patch(f"/api/classes/{site.dog}", json={"archived": True}))
    assert active(site) == [site.cat]
    assert site.save(image_id, done=True)["done_class_ids"] == [site.cat]
    assert site.save(image_id, boxes=[site.box(site.dog)])["boxes"] == [site.box(site.dog)]
    ok(site.admin.patch(f"/api/classes/{site.dog}", json={"archived": False}))
    assert active(site) == [site.cat, site.dog]


def test_a_merge_maps_labels_everywhere_without_rewriting_them(site):
    both, only_dog = site.add_images("a", "b")
    open_tab = site.save(
        both,
        boxes=[site.box(), site.box(site.dog)],
        masks=[{"class_id": site.dog, "rle": ring()}],
        scribbles=[{"class_id": site.dog, "points": [[1, 1]]}],
        tags=[site.cat, site.dog],
        done=True,
    )
    site.save(only_dog, boxes=[site.box(site.dog)])
    assert ok(merge(site, site.dog, site.cat))["merged_into_id"] == site.cat

    merged = site.labels(both)
    assert merged["boxes"] == [site.box(), site.box()]
    assert merged["tags"] == merged["done_class_ids"] == site.image(both)["class_ids"] == [site.cat]
    assert site.names(class_id=site.cat) == ["a", "b"]
    assert ok(site.admin.get(f"{site.project}/dashboard"))["classes"] == [
        {"class_id": site.cat, "images": 2, "boxes": 3, "masks": 1, "scribbles": 1}
    ]
    with site.database.read() as session:
        assert [labels.class_ids for _, labels in iter_labelled(session, site.project_id)] == [{site.cat}] * 2
        assert session.get_one(LabelRevision, 1).labels["tags"] == [site.cat, site.dog]
    assert site.save(both, **open_tab) == merged | {"revision": 2}


def test_merges_chain_and_cannot_loop(site):
    image_id = site.add_image()
    site.save(image_id, tags=[site.dog])
    pet = ok(site.admin.post(f"{site.project}/classes", json={"name": "pet"}))["id"]
    refused(merge(site, site.cat, site.cat), 422)
    ok(merge(site, site.dog, site.cat))
    refused(merge(site, site.cat, site.dog), 422)
    ok(merge(site, site.cat, pet))
    refused(site.admin.patch(f"/api/classes/{site.dog}", json={"archived": False}), 409)
    assert site.labels(image_id)["tags"] == active(site) == [pet]
