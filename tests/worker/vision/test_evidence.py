from pathlib import Path

import numpy as np

from twoclicks_core.examples import Example
from twoclicks_core.labels import Box, DoneRegion, Labels, Scribble, TrueMask
from twoclicks_core.masks import Mask
from twoclicks_worker.vision.evidence import EvidenceBuilder
from twoclicks_worker.vision.geometry import filled_box

CAT, DOG, COW = 11, 25, 30
NAMES = ["background", "cat", "dog", "cow"]
ANYTHING = set(NAMES)
SIZE = 100, 80
A_CAT = Box(class_id=CAT, box=(10, 10, 50, 50))


def allowed_at(labels, *points, size=SIZE):
    """Each box's object is its left half."""
    halves = [
        filled_box((x0, y0, (x0 + x1) / 2, y1), SIZE) for x0, y0, x1, y1 in (b.box for b in labels.boxes)
    ]
    builder = EvidenceBuilder([CAT, DOG, COW], SIZE, size)
    builder.add_labels(labels, halves)
    evidence = builder.build()
    return [set(np.array(NAMES)[evidence.allowed[evidence.states[y, x]]]) for x, y in points]


def test_absence_is_not_assumed_outside_a_box():
    on_it, beside_it, elsewhere = allowed_at(Labels(boxes=[A_CAT]), (20, 20), (33, 20), (90, 70))
    assert (on_it, beside_it, elsewhere) == ({"cat"}, ANYTHING - {"cat"}, ANYTHING)


def test_done_makes_the_rest_background_but_not_for_a_class_added_later():
    assert allowed_at(Labels(boxes=[A_CAT], done=True), (90, 70)) == [{"background"}]
    older = Labels(boxes=[A_CAT], done=True, done_class_ids=[CAT, DOG])
    assert allowed_at(older, (90, 70)) == [{"background", "cow"}]


def test_what_a_mask_misses_far_inside_its_box_may_still_be_the_object():
    near, far = allowed_at(Labels(boxes=[A_CAT], done=True), (33, 20), (48, 20))
    assert (near, far) == ({"background"}, {"background", "cat"})


def test_a_crowd_s_box_is_neither_one_object_nor_background():
    crowd = Box(class_id=CAT, box=(25, 10, 90, 50), crowd=True)
    found = allowed_at(Labels(boxes=[crowd, A_CAT], done=True), (20, 20), (33, 20), (54, 17), (95, 70))
    assert found == [{"cat"}, {"background", "cat"}, {"background", "cat"}, {"background"}]


def test_a_class_that_is_there_but_has_no_box_is_not_ruled_out_by_done():
    labels = Labels(boxes=[A_CAT], tags=[DOG], done=True)
    assert allowed_at(labels, (90, 70)) == [{"background", "dog"}]


def test_a_stroke_far_wider_than_the_image_covers_it():
    labels = Labels(scribbles=[Scribble(class_id=DOG, points=[(1, 1)], radius=2000)])
    assert allowed_at(labels, (1999, 1599), size=(2000, 1600)) == [{"dog"}]


def test_nothing_here_differs_from_unlabelled():
    assert allowed_at(Labels(done=True), (5, 5)) == [{"background"}]
    assert allowed_at(Labels(), (5, 5)) == [ANYTHING]


def test_a_done_rectangle_speaks_for_itself_alone():
    labels = Labels(boxes=[A_CAT], done_regions=[DoneRegion(box=(0, 0, 60, 60))])
    assert allowed_at(labels, (20, 20), (55, 55), (90, 70)) == [{"cat"}, {"background"}, ANYTHING]


def test_complete_tags_make_the_other_classes_absent():
    assert allowed_at(Labels(tags=[DOG], done=True), (5, 5)) == [{"background", "dog"}]


def test_scribbles_say_nothing_about_other_pixels_and_can_be_erased():
    strokes = [
        Scribble(class_id=DOG, points=[(10, 10), (60, 10)]),
        Scribble(class_id=None, points=[(10, 40)]),
        Scribble(class_id=None, points=[(50, 10)], radius=6, erase=True),
    ]
    found = allowed_at(Labels(scribbles=strokes, done=True), (20, 10), (10, 40), (50, 10), (90, 70))
    assert found == [{"dog"}, {"background"}, ANYTHING, ANYTHING]


def test_a_smaller_object_lies_on_top_whatever_the_order():
    small = Box(class_id=DOG, box=(12, 12, 28, 20))
    for boxes in [A_CAT, small], [small, A_CAT]:
        assert allowed_at(Labels(boxes=boxes), (15, 15), (15, 40)) == [{"dog"}, {"cat"}]


def test_an_object_of_one_pixel_survives_a_smaller_working_size():
    pixels = np.zeros(SIZE[::-1], bool)
    pixels[40, 60] = True
    labels = Labels(masks=[TrueMask(class_id=COW, rle=Mask.from_array(pixels).to_rle())], done=True)
    assert allowed_at(labels, (15, 10), size=(25, 20)) == [{"cow"}]


def test_leaving_out_a_kind_never_turns_its_objects_into_background():
    mask = TrueMask(class_id=DOG, rle=filled_box((70, 60, 99, 79), SIZE).to_rle())
    example = Example("a.jpg", Path(), SIZE, Labels(boxes=[A_CAT], masks=[mask], done=True))
    assert allowed_at(example.only(("boxes",)).labels, (90, 70)) == [ANYTHING]
    assert Example("a.jpg", Path(), SIZE, Labels(tags=[CAT], done=True)).only(("boxes",)) is None
    assert Example("a.jpg", Path(), SIZE, Labels(done=True)).only(("boxes",)).labels.done
