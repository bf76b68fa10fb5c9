"""Lists are read from indexes in stretches, so they are checked against a plain sort in Python."""

import random
from itertools import product

import pytest
from sqlalchemy import event, insert

from tests.server.support import ok
from twoclicks_core.tables import Image

SCORES = {"useful": ("usefulness", -1), "doubt": ("doubt", -1), "hardest": ("easiness", 1)}


def add_rows(site, *rows):
    with site.database.write() as session:
        for number, row in enumerate(rows):
            common = {"project_id": site.project_id, "digest": str(number), "width": 64, "height": 48}
            session.execute(insert(Image), [common | row])


@pytest.mark.parametrize("order", SCORES)
def test_pages_and_neighbours_agree_with_the_whole_list(site, order):
    column, sign = SCORES[order]
    rows = [{"name": name, column: score} for name, score in product("aab", (0.2, 0.7, None))]
    random.Random(0).shuffle(rows)
    add_rows(site, *rows)
    places = [
        (row[column] is None, sign * (row[column] or 0), row["name"], key) for key, row in enumerate(rows, 1)
    ]
    whole = [place[-1] for place in sorted(places)]
    for index, image_id in enumerate(whole):
        page = ok(site.admin.get(f"{site.project}/images?order={order}&offset={index}&limit=2"))
        assert (page["total"], [row["id"] for row in page["items"]]) == (9, whole[index : index + 2])
        near = ok(site.admin.get(f"/api/images/{image_id}/neighbours?order={order}&count=4"))
        assert (near["position"], near["total"]) == (index + 1, 9)
        assert [row["id"] for row in near["previous"]] == whole[:index][::-1][:4]
        assert [row["id"] for row in near["next"]] == whole[index + 1 :][:4]


def test_names_sort_and_match_alike_on_every_database(site):
    names = ["a b/x", "a-b/x", "A/x", "a/y", "a0/x", "a00/y", "a_b", "ab", "E\u0301TE\u0301", "z", "Ярус"]
    add_rows(site, *({"name": name} for name in reversed(names)))
    assert site.names() == names
    assert (site.names(name="été"), site.names(name="яРУ"), site.names(name="_")) == (
        ["E\u0301TE\u0301"],
        ["Ярус"],
        ["a_b"],
    )
    assert [site.names(folder=folder) for folder in ("a", "A/", "a0")] == [["a/y"], ["A/x"], ["a0/x"]]


def test_the_longest_name_fits_the_indexes(site):
    chance = random.Random(0)
    noise = "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(498))
    scores = dict.fromkeys(("usefulness", "doubt", "easiness"), 0.5)
    add_rows(site, {"name": f"{noise}/a", "split": noise[-100:], **scores})
    assert site.names(folder=noise) == [f"{noise}/a"]


def test_classes_that_share_a_bit_are_told_apart_and_merged_ones_are_not(site):
    project = ok(
        site.admin.post("/api/projects", json={"name": "Many", "classes": list(map(str, range(65)))})
    )
    site.project, ids = f"/api/projects/{project['id']}", [row["id"] for row in project["classes"]]
    used = [ids[0], ids[63], ids[5], ids[6]]
    for image_id, class_id in zip(site.add_images(*"abcd", project_id=project["id"]), used, strict=True):
        site.save(image_id, tags=[class_id])
    assert [site.names(class_id=key) for key in (*used, site.cat)] == [["a"], ["b"], ["c"], ["d"], []]
    ok(site.admin.post(f"/api/classes/{ids[5]}/merge", json={"into": ids[6]}))
    assert [site.names(class_id=key) for key in ids[5:7]] == [[], ["c", "d"]]


@pytest.mark.parametrize("installation", ["laptop"], indirect=True)
def test_no_list_is_sorted_or_counted_from_the_table(site):
    scores = dict.fromkeys(("usefulness", "doubt", "easiness"), 0.5)
    add_rows(site, {"name": "a", "split": "val", **scores}, {"name": "b"})
    plans = []

    def explain(_connection, cursor, statement, parameters, *_):
        if statement.startswith(("SELECT count(*)", "SELECT images.id \n")):
            steps = cursor.connection.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
            plans.extend(step[-1] for step in steps)

    event.listen(site.database.engine, "before_cursor_execute", explain)
    try:
        for order, which in product(("name", *SCORES), ("", "split=val", "name=a", "state=unlabelled")):
            ok(site.admin.get(f"{site.project}/images?order={order}&{which}"))
    finally:
        event.remove(site.database.engine, "before_cursor_execute", explain)
    assert len(plans) > 32
    assert {plan for plan in plans if "COVERING INDEX" not in plan} == set()
