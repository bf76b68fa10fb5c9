"""Which objects the mask head learns from, each with its true mask or with that of its box."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from twoclicks_core.examples import Example
from twoclicks_core.labels import Labels, naming
from twoclicks_core.masks import Mask
from twoclicks_core.recipes import Method
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import box_masks, photo_of
from twoclicks_worker.pipeline.objects.looking import look
from twoclicks_worker.pipeline.objects.truth import read_truth
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import TILE, Scale, tiles
from twoclicks_worker.vision.objects.frames import Pyramid, widened
from twoclicks_worker.vision.objects.mask_fitting import CONTEXT, MaskLesson
from twoclicks_worker.vision.objects.overlaps import box_areas, box_around, box_array
from twoclicks_worker.vision.objects.records import TrueObject

OBJECTS = 3000
"""About the most that are outlined, over all the images."""
FEWEST_AN_IMAGE = 12
BYTES = 400 * 2**20
"""The most that the lessons take."""
NEIGHBOURHOOD = 2 * TILE
"""The objects in a square with this side, at the working size, are cut from one sight."""


def read_mask_lessons(
    encoders: Encoders,
    method: Method,
    class_ids: Sequence[int],
    scale: Scale,
    network: str,
    images: int,
    example: Example,
) -> list[MaskLesson]:
    """Its share of the objects, as one of so many `images`."""
    photo, working = photo_of(example), scale.working_size(example.size)
    zoom, every = np.tile(np.divide(working, example.size), 2), np.array(tiles(working))
    with naming(example.name):
        truth = read_truth(example, class_ids, {})
        void = None if truth.void is None else Pyramid(truth.void * np.uint8(255))
        usable = [one for one in truth.objects if not one.ignored and box_areas(box_array([one.box]))[0]]
        chosen = _choose(usable, zoom, max(OBJECTS // images, FEWEST_AN_IMAGE))
        groups = defaultdict(list)
        for one, mask in zip(
            chosen, _masks(encoders, photo, example, method, class_ids, chosen), strict=True
        ):
            if mask.pixels.any():
                groups[_square(one, zoom)].append((one.index - 1, widened(np.array(one.box), CONTEXT), mask))
        lessons = []
        for group in groups.values():
            reach = zoom * box_around(tuple(window) for _, window, _ in group)
            block = every[((every[:, 2:] > reach[:2]) & (every[:, :2] < reach[2:])).all(1)]
            sight = look(encoders, photo, scale, network, [tuple(tile) for tile in block.tolist()])
            seen = np.r_[block[0, :2], block[-1, 2:]] / zoom
            pixels = Pyramid(sight.pixels, seen.tolist())
            lessons += [MaskLesson.cut(*one, void, sight.tokens, pixels, seen) for one in group]
    return lessons


def gather(images: Iterable[list[MaskLesson]], random: np.random.Generator) -> list[MaskLesson]:
    """As many as fit in BYTES. The class with the most gives up one at a time."""
    by_class: defaultdict[int, list[MaskLesson]] = defaultdict(list)
    used = 0
    for lessons in images:
        for lesson in lessons:
            by_class[lesson.index].append(lesson)
            used += lesson.bytes
        while used > BYTES:
            most = max(by_class.values(), key=len)
            used -= most.pop(int(random.integers(len(most)))).bytes
    return [lesson for lessons in by_class.values() for lesson in lessons]


def _square(one: TrueObject, zoom: np.ndarray) -> tuple[int, int]:
    x, y = ((zoom * one.box).reshape(2, 2).mean(0) // NEIGHBOURHOOD).tolist()
    return int(x), int(y)


def _choose(objects: Sequence[TrueObject], zoom: np.ndarray, most: int) -> list[TrueObject]:
    """The classes take turns. Each gives true masks first, and then neighbours, which share their tiles."""
    squares = [_square(one, zoom) for one in objects]
    crowding, seen, turns = Counter(squares), Counter[int](), []
    for n in sorted(
        range(len(objects)), key=lambda n: (not objects[n].mask, -crowding[squares[n]], squares[n])
    ):
        seen[objects[n].index] += 1
        turns.append((seen[objects[n].index], n))
    return [objects[number] for _, number in sorted(turns)[:most]]


def _masks(
    encoders: Encoders,
    photo: Photo,
    example: Example,
    method: Method,
    class_ids: Sequence[int],
    objects: Sequence[TrueObject],
) -> list[Mask]:
    """An object with no true mask gets that of its box as it was drawn, with its clicks."""
    drawn = {(box.class_id, box.box): box for box in example.labels.boxes}
    bare = Labels(boxes=[drawn[class_ids[one.index - 1], one.box] for one in objects if not one.mask])
    guessed = iter(box_masks(encoders, photo, replace(example, labels=bare), method))
    return [one.mask or next(guessed) for one in objects]
