from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.labels import Box, Click, Labels, TrueMask
from twoclicks_core.masks import Mask, split_indices
from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.objects import mask_lessons, masking, sam_masks
from twoclicks_worker.pipeline.objects.looking import look
from twoclicks_worker.pipeline.objects.mask_lessons import gather, read_mask_lessons
from twoclicks_worker.pipeline.objects.masking import Masker, MaskingInfo, train_masker
from twoclicks_worker.vision.geometry import PATCH, Scale, filled_box
from twoclicks_worker.vision.objects.mask_head import predict_masks
from twoclicks_worker.vision.objects.records import Found
from twoclicks_worker.vision.progress import Progress

CLASSES, SCALE = {7: "cell"}, Scale(168)
RECIPE = choose_recipe("instance")


def touching_cells(folder, seed):
    """Pairs of slanted cells, so that the box of each holds some of the other."""
    random, numbers = np.random.default_rng(seed), np.zeros((240, 240), np.uint8)
    pixels = random.normal(50, 8, (240, 240, 3)).clip(0).astype(np.uint8)
    for pair, centre in enumerate([(65, 65), (175, 65), (65, 175), (175, 175)]):
        angle = random.choice([-1, 1]) * random.uniform(0.5, 1.1)
        for side in 0, 1:
            place = centre + (24 * side - 12) * np.array([-np.sin(angle), np.cos(angle)])
            shape = tuple(place), (random.uniform(50, 70), 25), np.degrees(angle)
            cv2.ellipse(numbers, shape, 2 * pair + side + 1, -1)
            cv2.ellipse(pixels, shape, (200, 150, 170), -1)
            cv2.ellipse(pixels, shape, (110, 70, 90), 2)
    Image.fromarray(pixels).save(folder / f"{seed}.png")
    masks = [mask for _, mask in split_indices(numbers)]
    labels = Labels(masks=[TrueMask(class_id=7, rle=mask.to_rle()) for mask in masks], done=True)
    return Example(f"{seed}.png", folder / f"{seed}.png", (240, 240), labels), masks


def overlap(first, second):
    first, second = first.to_array(), second.to_array()
    return (first & second).sum() / (first | second).sum()


@pytest.fixture(scope="module")
def masker(encoders, tmp_path_factory):
    examples = [touching_cells(tmp_path_factory.mktemp("cells"), seed)[0] for seed in range(4)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(masking, "STEPS", (60, 60))
        return train_masker(encoders, examples, CLASSES, RECIPE, SCALE, "dinov2", Progress(), 0)[0]


@pytest.fixture(scope="module")
def unseen(encoders, tmp_path_factory):
    example, masks = touching_cells(tmp_path_factory.mktemp("unseen"), 99)
    photo = photo_of(example)
    sight = look(encoders, photo, SCALE, "dinov2")

    def outline(masker, boxes, scores=None, least=0.01, encoders=encoders):
        found = [Found(1, box, score) for box, score in zip(boxes, scores or [0.6] * len(boxes), strict=True)]
        return masker.outline(encoders, photo, sight, found, least=least, keep=False)

    return SimpleNamespace(example=example, masks=masks, sight=sight, outline=outline)


class Colours:
    """Stands in for the encoders. A token is the mean colour of its patch, and a box's mask is the box."""

    def __init__(self):
        self.tiles, self.prompts = set(), []

    def tokens(self, photo, size, windows, network, keep):
        self.tiles.update(windows)
        for pixels in photo.windows(size, windows):
            cells = cv2.resize(pixels, None, fx=1 / PATCH, fy=1 / PATCH, interpolation=cv2.INTER_AREA)
            yield cells.reshape(-1, 3).astype(np.float16)

    def decoded_masks(self, photo, prompts, keep=True):
        self.prompts += prompts
        return [filled_box(prompt.box, photo.size) for prompt in prompts]


def lessons_of(example, encoders=None, scale=SCALE, images=1):
    return read_mask_lessons(encoders or Colours(), RECIPE.method, [7, 8], scale, "dinov2", images, example)


@pytest.mark.parametrize("slack", [0, 4, -2])
def test_touching_objects_come_apart_from_loose_and_tight_boxes(masker, unseen, slack):
    boxes = [tuple(np.add(mask.box, slack * np.array([-1, -1, 1, 1]))) for mask in unseen.masks]
    found = unseen.outline(masker, boxes)
    assert len(found) == len(boxes)
    for mask in unseen.masks:
        assert max(overlap(one.mask, mask) for one in found) > 0.75


def test_a_good_box_keeps_its_score_and_outranks_its_repeat(masker, unseen):
    x0, y0, x1, y1 = box = unseen.masks[0].box
    (found,) = unseen.outline(masker, [box, (x0 + 2, y0, x1 + 4, y1)], [0.6, 0.4])
    assert found.score == pytest.approx(0.6, abs=0.1)
    assert unseen.outline(masker, [box], least=0.9) == unseen.outline(masker, []) == []


def test_a_box_across_two_objects_loses_score(masker, unseen):
    (good,) = unseen.outline(masker, [unseen.masks[0].box])
    (bad,) = unseen.outline(masker, [(40, 40, 200, 90)])
    assert bad.score < 0.8 * good.score


@pytest.mark.parametrize(
    ("method", "preset", "sam"),
    [
        ("auto", "fast", False),
        ("sam-head", "fast", True),
        ("auto", "accurate", True),
        ("grabcut", "accurate", False),
    ],
)
def test_which_recipes_predict_with_sam(method, preset, sam):
    assert MaskingInfo.for_recipe(choose_recipe("instance", method, preset)).sam == sam


def test_weak_masks_have_a_budget(masker, unseen, monkeypatch):
    monkeypatch.setattr(masking, "WEAK_PIXELS", 4000)
    boxes = [mask.box for mask in unseen.masks]
    found = unseen.outline(masker, boxes, [0.9] * 3 + [0.05] * 5)
    assert sum(one.score > 0.5 for one in found) == 3
    assert 0 < sum(one.mask.pixels.size for one in found[3:]) <= 4000


def test_it_is_built_again_from_its_tensors(masker, unseen):
    built = Masker.build(masker.info, 1, 384, masker.tensors, "cpu")
    (first,), (second,) = (unseen.outline(one, [unseen.masks[0].box]) for one in (masker, built))
    assert (first.score, first.mask.to_rle()) == (second.score, second.mask.to_rle())
    with pytest.raises(RuntimeError):
        Masker.build(MaskingInfo(grid=2), 1, 384, masker.tensors, "cpu")


@pytest.mark.parametrize("top_only", [False, True])
def test_the_top_layer_alone_reads_no_pixels(unseen, top_only):
    head = Masker.untrained(MaskingInfo(grid=1, top_only=top_only), 1, 384, "cpu").head
    sights = unseen.sight, replace(unseen.sight, pixels=255 - unseen.sight.pixels)
    first, second = (
        predict_masks(head, one, np.array([[9.0, 9, 90, 90]]), np.array([0]))[0] for one in sights
    )
    assert np.array_equal(first, second) == top_only


def test_sam_redraws_only_strong_masks_and_only_if_it_agrees(masker, unseen):
    good, _, wrong, _, weak, *_ = unseen.masks
    sam = SimpleNamespace(decoded_masks=lambda photo, prompts, keep: [good, good])
    with_sam = replace(masker, info=MaskingInfo(sam=True))
    found = unseen.outline(with_sam, [good.box, wrong.box, weak.box], [0.9, 0.5, 0.05], encoders=sam)
    assert found[0].mask is good
    assert min(overlap(found[1].mask, wrong), overlap(found[2].mask, weak)) > 0.7
    assert "sam-decoder" in with_sam.networks
    assert not masker.networks


def test_sam_is_not_run_all_over_a_huge_image():
    size, sam = (20_000, 20_000), Colours()
    boxes = [(x, 50, x + 40, 90) for x in range(0, 20_000, 2000)]
    found = [Found(1, box, 0.9, filled_box(box, size)) for box in boxes]
    assert len(sam_masks.redraw_with_sam(sam, SimpleNamespace(size=size), found, keep=False)) == len(boxes)
    assert len(sam.prompts) == sam_masks.MOST_VIEWS


def test_crowds_teach_nothing_and_only_bare_boxes_go_to_sam(unseen):
    masked, crowd = unseen.example.labels.masks[:2]
    bare = Box(class_id=8, box=(5, 5, 40, 30), clicks=[Click(x=9, y=9)])
    boxes = [Box(class_id=7, box=unseen.masks[0].box), bare, Box(class_id=8, box=(0, 0, 99, 99), crowd=True)]
    labels, encoders = (
        Labels(boxes=boxes, masks=[masked, crowd.model_copy(update={"crowd": True})]),
        Colours(),
    )
    assert [lesson.index for lesson in lessons_of(replace(unseen.example, labels=labels), encoders)] == [0, 1]
    assert encoders.prompts == [bare.prompt]
    assert lessons_of(replace(unseen.example, labels=Labels(done=True))) == []


def test_a_lesson_of_a_large_image_lines_up_and_needs_only_nearby_tiles(tmp_path):
    pixels = np.zeros((1500, 2000), np.uint8)
    cv2.circle(pixels, (1710, 1130), 70, 255, -1)
    Image.fromarray(pixels).save(tmp_path / "large.jpg")
    labels, encoders = (
        Labels(masks=[TrueMask(class_id=7, rle=Mask.from_array(pixels > 0).to_rle())]),
        Colours(),
    )
    (lesson,) = lessons_of(
        Example("large", tmp_path / "large.jpg", (2000, 1500), labels), encoders, Scale(1708)
    )
    assert len(encoders.tiles) <= 4
    assert np.abs(lesson.pixels[..., 0] / 255 - lesson.truth[..., 0] / 255).mean() < 0.01
    bright = np.argwhere(lesson.tokens[..., 0].numpy() > 127)[:, ::-1] + 0.5
    start, end = lesson.covered.reshape(2, 2)
    centre = start + bright.mean(0) / lesson.tokens.shape[1::-1] * (end - start)
    assert centre == pytest.approx(len(lesson.pixels) / 2, abs=1)


def test_lessons_keep_to_their_budgets_and_keep_a_rare_class(unseen, monkeypatch):
    boxes = [Box(class_id=7, box=(x, 20, x + 30, 50)) for x in range(100)] + [
        Box(class_id=8, box=(0, 0, 9, 9))
    ]
    lessons = lessons_of(replace(unseen.example, labels=Labels(boxes=boxes)), images=1000)
    assert len(lessons) == mask_lessons.FEWEST_AN_IMAGE
    monkeypatch.setattr(mask_lessons, "BYTES", 6 * lessons[0].bytes)
    kept = gather([lessons, *[[lessons[0]] * 20] * 5], np.random.default_rng(0))
    assert sum(lesson.bytes for lesson in kept) <= mask_lessons.BYTES
    assert {lesson.index for lesson in kept} == {0, 1}


def test_boxes_that_give_no_mask_are_refused_in_words(tmp_path, monkeypatch):
    example = replace(
        touching_cells(tmp_path, 0)[0], labels=Labels(boxes=[Box(class_id=7, box=(5, 5, 9, 9))])
    )
    monkeypatch.setattr(mask_lessons, "box_masks", lambda *_: [Mask.from_array(np.zeros((9, 9), bool))])
    with pytest.raises(InputError, match="No box gave a mask"):
        train_masker(None, [example], CLASSES, RECIPE, SCALE, "dinov2", Progress(), 0)
