"""The default method, on labels as people really draw them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support.datasets import class_map, close_up
from twoclicks_core.examples import Example
from twoclicks_core.labels import Box, Labels, Scribble
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.samples import CLASSES, scene
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.scoring import class_scores, confusion, iou_tally
from twoclicks_worker.pipeline.training import train
from twoclicks_worker.vision.progress import Progress


@pytest.fixture(scope="module")
def fruit():
    return [close_up(seed, number) for seed in range(3) for number in range(3)]


@pytest.fixture
def learn(encoders, tmp_path):
    """Trains on (image, labels) pairs, and gives each class's IoU on (image, truth) pairs."""

    def learn(labelled, new=None, names=CLASSES):
        examples = []
        for number, (image, labels) in enumerate(labelled):
            image.save(path := tmp_path / f"{number}.png")
            examples.append(Example(path.name, path, image.size, labels))
        model = train(encoders, examples, dict(enumerate(names, 1)), choose_recipe(), Progress()).model
        counts = 0
        for image, truth in new or [(s.image, class_map(s)) for s in (close_up(50, n) for n in range(3))]:
            image.save(path := tmp_path / "new.png")
            counts += confusion(truth, model.predict(encoders, Photo(path)), len(names) + 1)
        return class_scores(iou_tally(counts))[1:]

    return learn


def hasty_strokes(sample, overshoot=0):
    """A short level stroke through the thickest part of each class, which runs `overshoot` past its edge."""
    classes, strokes = class_map(sample), []
    for index in np.unique(classes).tolist():
        depth = cv2.distanceTransform(np.pad(classes == index, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        y, x = map(int, np.unravel_index(depth.argmax(), depth.shape))
        reach = 0.8 * float(depth.max())
        end = x + int(np.argmax(classes[y, x:] != index)) + overshoot if index and overshoot else x + reach
        strokes.append(Scribble(class_id=index or None, points=[(x - reach, y), (end, y)], radius=2))
    return Labels(scribbles=strokes)


def boxes(sample, slack=0):
    """Each side is `slack` of the object's size too far out."""
    drawn = []
    for name, box in sample.objects:
        margin = slack * np.subtract(box[2:], box[:2])
        corners = np.clip([box[:2] - margin, box[2:] + margin], 0, sample.image.size)
        drawn.append(Box(class_id=CLASSES.index(name) + 1, box=corners.ravel().tolist()))
    return Labels(boxes=drawn, done=True)


@pytest.mark.parametrize("overshoot", [0, 10])
def test_one_hasty_stroke_a_class_is_enough_even_if_it_crosses_the_edge(learn, fruit, overshoot):
    assert min(learn((sample.image, hasty_strokes(sample, overshoot)) for sample in fruit)) > 0.8


def test_loose_boxes_a_rare_class_and_empty_images(learn, fruit):
    shown = [sample for sample in fruit if "pear" not in dict(sample.objects)] + [close_up(0, 1)]
    random = np.random.default_rng(0)
    empty = [Image.fromarray(random.integers(90, 130, (240, 320, 3), np.uint8)) for _ in range(6)]
    labelled = [(s.image, boxes(s, 0.15)) for s in shown] + [(image, Labels(done=True)) for image in empty]
    assert min(learn(labelled)) > 0.75


def test_each_class_can_have_its_own_kind_of_label(learn, fruit):
    def labels(sample):
        names = dict(sample.objects).keys()
        if "pear" in names:
            return Labels(tags=[CLASSES.index(name) + 1 for name in names], done=True)
        return boxes(sample) if "apple" in names else hasty_strokes(sample)

    assert min(learn((sample.image, labels(sample)) for sample in fruit)) > 0.6


def cracked(seed):
    """A table with a dark line three pixels wide, its truth, and the line's points."""
    random = np.random.default_rng(seed)
    points = np.column_stack([np.arange(0, 321, 20), 120 + random.integers(-14, 15, 17).cumsum()])
    truth = cv2.polylines(np.zeros((240, 320), np.uint8), [points], False, 1, 2)
    pixels = np.asarray(scene(seed).image.resize((320, 240))) * (1 - 0.7 * truth[..., None])
    return Image.fromarray(pixels.astype(np.uint8)), truth, points


def test_a_stroke_along_a_thin_crack_does_not_make_it_fat(learn):
    labelled = []
    for image, _, points in map(cracked, range(5)):
        along = Scribble(class_id=1, points=(points[3:12] + 0.5).tolist(), radius=0.5)
        beside = Scribble(class_id=None, points=[(10, 12), (310, 12)], radius=2)
        labelled.append((image, Labels(scribbles=[along, beside])))
    assert learn(labelled, [cracked(9)[:2]], ["crack"])[0] > 0.6


def seeded(seed):
    """A table with blue specks seven pixels wide, its truth, and their centres."""
    centres = np.random.default_rng(seed).integers(20, 220, (5, 2)).tolist()
    truth, pixels = np.zeros((240, 320), np.uint8), np.array(scene(seed).image.resize((320, 240)))
    for centre in centres:
        cv2.circle(truth, centre, 3, 1, -1)
    pixels[truth > 0] = 10, 20, 140
    return Image.fromarray(pixels), truth, centres


def test_a_dot_on_each_object_of_a_few_pixels(learn):
    labelled = []
    for image, _, centres in map(seeded, range(4)):
        dots = [Scribble(class_id=1, points=[(x + 0.5, y + 0.5)], radius=1) for x, y in centres]
        beside = Scribble(class_id=None, points=[(270, 10), (270, 230)], radius=2)
        labelled.append((image, Labels(scribbles=[*dots, beside])))
    assert learn(labelled, [seeded(9)[:2]], ["seed"])[0] > 0.6
