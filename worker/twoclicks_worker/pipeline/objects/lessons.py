"""Which images and tiles the detector learns from, and what their labels prove."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from twoclicks_core.examples import Example, share_out
from twoclicks_core.labels import Kind, Rectangle, naming
from twoclicks_core.teachability import only_objects
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.objects.looking import look
from twoclicks_worker.pipeline.objects.truth import read_truth
from twoclicks_worker.vision.geometry import PATCH, Size, Window, best_and_spread, scale_box, tiles
from twoclicks_worker.vision.objects.crops import Lesson, local_contrast
from twoclicks_worker.vision.objects.records import TrueObject
from twoclicks_worker.vision.objects.scale import Level

TILE_BUDGET = 450
"""The most tiles, and so the most images, that the detector learns from."""
VOID_SIDE = 128


def choose_examples(
    examples: Sequence[Example], kinds: tuple[Kind, ...], most: int, random: np.random.Generator
) -> list[Example]:
    """Up to `most` of those with labels of these kinds, the done ones first. A quarter may be empty."""
    shuffled = (examples[index] for index in random.permutation(len(examples)))
    usable = [kept for example in shuffled if (kept := only_objects(example, kinds))]
    usable.sort(key=lambda example: example.is_open and not example.labels.done_regions)
    drawn = [example for example in usable if example.labels.class_ids or example.mask_map]
    empty = [example for example in usable if not (example.labels.class_ids or example.mask_map)]
    empty = empty[: max(most // 4, most - len(drawn))][: 3 * len(drawn)]
    return share_out(drawn, most - len(empty)) + empty


@dataclass(frozen=True)
class Sketch:
    """What an example's labels say of boxes."""

    example: Example
    objects: list[TrueObject]
    """With no masks."""
    complete: frozenset[int]
    """The indices of the classes that have no other objects."""
    void: NDArray[np.uint8] | None
    """(VOID_SIDE, VOID_SIDE): how much of each place, up to 255, has no known class."""

    @classmethod
    def of(cls, class_ids: Sequence[int], parents: Mapping[int, int], example: Example) -> Self:
        with naming(example.name):
            truth = read_truth(example, class_ids, parents)
        objects = [replace(one, mask=None) for one in truth.objects if _has_area(one.box)]
        if truth.void is None:
            return cls(example, objects, truth.complete, None)
        return cls(
            example, objects, truth.complete, _shrunk(truth.void.view(np.uint8) * 255, (VOID_SIDE,) * 2)
        )

    @property
    def wanted(self) -> list[TrueObject]:
        return [one for one in self.objects if not one.ignored]

    def known(self, class_ids: Sequence[int], grid: Size) -> NDArray[np.bool_]:
        """(rows, columns, classes) of a grid over the image: where every object of a class has a box."""
        known = np.zeros((*grid[::-1], len(class_ids)), bool)
        known[..., [index - 1 for index in self.complete]] = True
        if self.void is not None:
            known[_shrunk(self.void, grid) > 127] = False
        for region in self.example.labels.done_regions:
            x0, y0, x1, y1 = map(round, scale_box(region.box, self.example.size, grid))
            known[y0:y1, x0:x1] |= np.isin(
                class_ids, class_ids if region.class_ids is None else region.class_ids
            )
        for one in self.objects:
            if one.ignored:
                x0, y0, x1, y1 = map(int, scale_box(one.box, self.example.size, grid))
                known[y0 : y1 + 1, x0 : x1 + 1, one.index - 1] = False
        return known


def read_lessons(
    encoders: Encoders, network: str, class_ids: Sequence[int], most: int, sketch: Sketch, level: Level
) -> Iterator[Lesson]:
    """The whole image if it has no more than `most` tiles, or else as many of its most telling ones."""
    example, wanted = sketch.example, sketch.wanted
    working = level.scale.working_size(example.size)
    grid = working[0] // PATCH, working[1] // PATCH
    boxes = np.array([scale_box(one.box, example.size, grid) for one in wanted], float).reshape(-1, 4)
    classes = np.array([one.index - 1 for one in wanted], np.intp)
    if level.shortest:
        # In a smaller copy of the image, the smallest objects are only texture.
        seen = (boxes[:, 2:] - boxes[:, :2]).max(1) >= 1
        boxes, classes = boxes[seen], classes[seen]
    known, rarity = sketch.known(class_ids, grid), 1 / np.bincount(classes)[classes]

    def shown(window: Window) -> NDArray[np.bool_]:
        x0, y0, x1, y1 = np.divide(window, PATCH)
        return np.asarray(((boxes[:, 2:] > (x0, y0)) & (boxes[:, :2] < (x1, y1))).all(1))

    def known_in(window: Window) -> NDArray[np.bool_]:
        x0, y0, x1, y1 = (side // PATCH for side in window)
        return known[y0:y1, x0:x1]

    windows = tiles(working)
    telling = [window for window in windows if shown(window).any() or known_in(window).any()]
    telling.sort(key=lambda window: -rarity[shown(window)].sum())
    whole = len(telling) == len(windows) <= most
    photo = photo_of(example)
    for block in [windows] if whole else [[window] for window in best_and_spread(telling, most)]:
        with naming(example.name):
            sight = look(encoders, photo, level.scale, network, block)
        span = (*block[0][:2], *block[-1][2:])
        inside = shown(span)
        moved = boxes[inside] - np.tile(span[:2], 2) / PATCH
        tokens = torch.tensor(sight.tokens)
        yield Lesson(tokens, local_contrast(sight), moved, classes[inside], known_in(span).copy())


def _has_area(box: Rectangle) -> bool:
    return box[0] < box[2] and box[1] < box[3]


def _shrunk(image: np.ndarray, size: Size) -> NDArray[np.uint8]:
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
