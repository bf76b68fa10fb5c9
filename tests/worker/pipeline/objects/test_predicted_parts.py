from twoclicks_worker.pipeline.objects.parts import group_parts
from twoclicks_worker.vision.geometry import filled_box
from twoclicks_worker.vision.objects.records import Found

CLASS_IDS = [10, 20, 30, 40]
CAR, WHEEL, DOOR, LIGHT = 1, 2, 3, 4
PARENTS = {20: 10, 30: 10, 40: 10}


def found(index, box, score):
    return Found(index, box, score, filled_box(box, (1000, 300)))


def grouped(objects, parents, drawn=()):
    result = group_parts(sorted(objects, key=lambda one: -one.score), CLASS_IDS, parents, 0.5, drawn)
    assert [one.score for one in result] == sorted((one.score for one in result), reverse=True)
    return result


def parts_of_a_car(left):
    return [
        found(DOOR, (left + 20, 10, left + 80, 50), 0.9),
        found(LIGHT, (left + 85, 30, left + 100, 40), 0.8),
        found(WHEEL, (left, 45, left + 25, 70), 0.7),
        found(WHEEL, (left + 70, 45, left + 95, 70), 0.6),
    ]


def test_a_part_gets_the_object_that_holds_it_and_is_cut_to_it():
    cars = [found(CAR, (0, 0, 100, 60), 0.6), found(CAR, (90, 0, 200, 60), 0.7)]
    wheel, second, first, stray = grouped(
        [*cars, found(WHEEL, (75, 45, 95, 65), 0.9), found(WHEEL, (500, 0, 520, 20), 0.55)], PARENTS
    )
    assert (wheel.parent, wheel.box, wheel.mask.box) == (2, (75, 45, 95, 60), (75, 45, 95, 60))
    assert first.box == (0, 0, 100, 60)
    assert first.parent is second.parent is stray.parent is None


def test_a_part_prefers_an_object_that_counts():
    objects = [found(CAR, (0, 0, 100, 60), 0.9), found(CAR, (0, 30, 40, 60), 0.2)]
    objects += [found(WHEEL, (10, 40, 30, 60), 0.8), found(DOOR, (10, 40, 30, 60), 0.1)]
    assert [one.parent for one in grouped(objects, PARENTS)] == [None, 0, None, 0]


def test_parts_invent_no_object_of_a_class_that_is_drawn():
    objects = [found(WHEEL, (10, 40, 30, 60), 0.9), found(CAR, (0, 0, 100, 60), 0.4)]
    assert [(one.score, one.parent) for one in grouped(objects, PARENTS, {10})] == [(0.9, None), (0.4, None)]


def test_parts_make_an_object_of_a_class_that_is_never_drawn():
    result = grouped(parts_of_a_car(0), PARENTS)
    (car,) = (one for one in result if one.index == CAR)
    assert all(result[one.parent] is car for one in result if one is not car)


def test_with_no_parents_each_object_is_the_union_of_its_parts():
    # The first two almost touch.
    result = grouped([part for left in (0, 104, 600) for part in parts_of_a_car(left)], {})
    unions = {place: one for place, one in enumerate(result) if one.index == 0}
    assert sorted(one.box for one in unions.values()) == [(x, 10, x + 100, 70) for x in (0, 104, 600)]
    for place, union in unions.items():
        parts = [one.mask.to_array() for one in result if one.parent == place]
        assert len(parts) == 4
        assert (sum(parts) > 0).tolist() == union.mask.to_array().tolist()
        assert union.score >= 0.5


def test_weak_parts_join_a_union_but_neither_make_nor_change_one():
    weak = [found(LIGHT, (0, 12, 10, 20), 0.1), found(DOOR, (90, 0, 400, 200), 0.1)]
    *sure, light, door = grouped(parts_of_a_car(0) + weak, {})
    assert [(one.box, one.score, one.parent) for one in sure] == [
        (one.box, one.score, one.parent) for one in grouped(parts_of_a_car(0), {})
    ]
    assert (sure[light.parent].index, door.parent) == (0, None)
    assert [one.index for one in grouped(weak, {})] == [LIGHT, DOOR]
    assert grouped([], {}) == []
