"""Classes that are parts of others, through the service."""

import json

import numpy as np

from tests.server.dataset_support import bring, laptop_only, take
from tests.server.support import HEIGHT, WIDTH, ok, photo, refused
from tests.support.matlab import pascal_part
from twoclicks_core.label_store import class_parents


def add(site, name, part_of=None):
    return site.admin.post(f"{site.project}/classes", json={"name": name, "part_of": part_of})


def change(site, class_id, **body):
    return site.admin.patch(f"/api/classes/{class_id}", json=body)


def merge(site, source, into):
    return site.admin.post(f"/api/classes/{source}/merge", json={"into": into})


def parts(site):
    classes = {row["id"]: row for row in ok(site.admin.get(site.project))["classes"]}
    return {row["name"]: classes[row["part_of"]]["name"] for row in classes.values() if row["part_of"]}


def trained_parts(site):
    with site.database.read() as session:
        return class_parents(session, site.project_id)


@laptop_only
def test_a_part_has_one_object_of_its_project_and_no_parts(site):
    paw = ok(add(site, "paw", site.cat))["id"]
    foreign = site.add_project("Other")["id"]
    stranger = ok(site.admin.post(f"/api/projects/{foreign}/classes", json={"name": "secret"}))["id"]
    assert "a part has no parts" in refused(add(site, "claw", paw), 422)
    assert "itself" in refused(change(site, site.dog, part_of=site.dog, name="hound"), 422)
    assert "has parts, such as paw" in refused(change(site, site.cat, part_of=site.dog), 422)
    assert f"no class {stranger}" in refused(change(site, paw, part_of=stranger), 422)
    assert ok(change(site, paw, name="foot"))["part_of"] == site.cat
    ok(change(site, paw, part_of=site.dog))
    assert parts(site) == {"foot": "dog"}
    assert ok(change(site, paw, part_of=None))["part_of"] is None
    assert {event["text"] for event in ok(site.admin.get("/api/audit"))} >= {
        "Added the class paw, a part of cat.",
        "Made the class foot a part of dog.",
        "Made the class foot a part of no other.",
    }


def test_parts_outlast_an_archiving_and_follow_a_merge(site):
    paw, tail = ok(add(site, "paw", site.cat))["id"], ok(add(site, "tail", site.dog))["id"]
    ok(change(site, site.cat, archived=True))
    assert trained_parts(site) == {tail: site.dog}
    ok(change(site, site.cat, archived=False))
    for heir in paw, tail:
        assert "cannot take over the parts of cat" in refused(merge(site, site.cat, heir), 422)
    ok(merge(site, site.cat, site.dog))
    assert trained_parts(site) == {paw: site.dog, tail: site.dog}
    refused(change(site, paw, part_of=site.cat), 422)
    ok(merge(site, paw, tail))
    assert parts(site) == {"tail": "dog"}


@laptop_only
def test_an_import_makes_parts_where_the_project_says_nothing_else_and_coco_takes_them_out(site):
    ok(add(site, "cat tail", site.dog))
    ear = ok(add(site, "ear"))["id"]
    pixels = np.ones((HEIGHT, WIDTH), bool)
    animals = [(name, pixels, dict.fromkeys(["lear", "tail"], pixels)) for name in ("cat", "cow")]
    files = {"a.jpg": photo(1), "a.mat": pascal_part(animals)}
    assert bring(site, files, classes={"cat left ear": ear, "cow left ear": ear})["format"] == "pascal-part"
    assert parts(site) == {"cat tail": "dog", "cow tail": "cow"}
    document = json.loads(take(site)[1].read("annotations/instances_default.json"))
    names = {one["id"]: one["name"] for one in document["categories"]}
    assert {
        one["name"]: names[one["part_of"]] for one in document["categories"] if "part_of" in one
    } == parts(site)


@laptop_only
def test_an_object_that_is_made_of_its_parts_is_not_said_to_be_missing(site):
    ok(change(site, site.cat, part_of=site.dog))
    site.save(site.add_image(), boxes=[site.box(site.cat)], done=True)
    assert ok(site.admin.get(f"{site.project}/readiness?task=parts"))["problems"] == []
