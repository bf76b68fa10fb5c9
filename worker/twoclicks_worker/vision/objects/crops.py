"""What the detector learns from, and the zoomed and mirrored crops of it that make a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from twoclicks_worker.vision.objects.network import DETAIL, STRIDE, Inputs
from twoclicks_worker.vision.objects.sight import Sight

BATCH_CELLS = 3136
CROP_SIDES = 16, 28
"""The least and the most, in cells."""
ZOOM, STRETCH = 1.4, 1.15
UNZOOMED = 0.3
"""The share of crops whose tokens are as sharp as in a prediction."""
LEAST_VISIBLE = 0.25
"""An object of which a crop shows less is neither an object nor background."""
EMPTY_SHARE = 0.25
"""The most that lessons with no objects get of the crops."""
MIDDLE, SPREAD = 128, 32
"""The bytes of `local_contrast` for no contrast, and for a standard deviation."""
NEARBY = 5 * DETAIL
ROWS_AT_ONCE = 512
TILE_CELLS = 1024


def local_contrast(sight: Sight) -> NDArray[np.uint8]:
    """(rows * DETAIL, columns * DETAIL, 3): colours against those nearby, which exposure does not change."""
    rows, columns = sight.tokens.shape[:2]
    small = cv2.resize(sight.pixels, (columns * DETAIL, rows * DETAIL), interpolation=cv2.INTER_AREA)
    contrast, around = np.empty(small.shape, np.uint8), (NEARBY + 1,) * 2
    for top in range(0, len(small), ROWS_AT_ONCE):
        start = max(0, top - NEARBY)
        colours = small[start : top + ROWS_AT_ONCE + NEARBY].astype(np.float32)
        colours -= cv2.blur(colours, around)
        variance = cv2.blur(np.einsum("yxc,yxc->yx", colours, colours) / 3, around)
        # The floor keeps the noise of a plain surface faint.
        colours *= SPREAD / np.sqrt(variance + 9)[..., None]
        contrast[top : top + ROWS_AT_ONCE] = (colours[top - start :][:ROWS_AT_ONCE] + MIDDLE + 0.5).clip(
            0, 255
        )
    return contrast


@dataclass(frozen=True)
class Lesson:
    """An image, or a tile of one."""

    tokens: Tensor
    """float16 (rows, columns, width)"""
    detail: NDArray[np.uint8]
    """As `local_contrast` gives it."""
    boxes: NDArray[np.float64]
    """(objects, 4) in cells. They may reach beyond a tile."""
    classes: NDArray[np.intp]
    """(objects,), from 0."""
    known: NDArray[np.bool_]
    """(rows, columns, classes): where every object of a class has a box."""

    @cached_property
    def known_cells(self) -> NDArray[np.intp]:
        """(n, 2): the row and column of each that can teach what is not an object."""
        return np.argwhere(self.known.any(2))


@dataclass(frozen=True)
class Batch:
    inputs: Inputs
    frames: Tensor
    """(batch, 4): the part of each crop that shows its image."""
    known: Tensor
    """(batch, cells, classes)"""
    boxes: Tensor
    """(objects, 4), of all the crops."""
    classes: Tensor
    crops: Tensor
    """(objects,): which crop each is in."""
    weights: Tensor
    """(objects,), with a mean of 1."""


def crop_side(lessons: Sequence[Lesson]) -> int:
    """In cells. Small objects need little around them, and many small crops teach more than a few large."""
    boxes = np.concatenate([lesson.boxes for lesson in lessons])
    lengths, classes = (boxes[:, 2:] - boxes[:, :2]).max(1), np.concatenate([one.classes for one in lessons])
    large = max(np.quantile(lengths[classes == key], 0.98) for key in np.unique(classes))
    return int(np.clip(STRIDE * round(2 * large / STRIDE), *CROP_SIDES))


class Crops:
    def __init__(self, side: int, mirrors: bool, random: np.random.Generator, device: torch.device) -> None:
        self._side, self._mirrors, self._random, self._device = side, mirrors, random, device
        # A scene has an up and a down, but small objects by themselves hardly do.
        self._turns = mirrors and side == CROP_SIDES[0]

    def batches(self, lessons: Sequence[Lesson], emphasis: np.ndarray) -> Iterator[Batch]:
        """With no end. `emphasis` multiplies how often each lesson is drawn."""
        order = self._order(_shares(lessons) * emphasis)
        while True:
            crops = [self._crop(lessons[next(order)]) for _ in range(max(1, BATCH_CELLS // self._side**2))]
            *stacked, boxes, classes = zip(*crops, strict=True)
            tokens, detail, inside, turns, frames, known = (self._tensor(np.stack(part)) for part in stacked)
            gains = self._tensor(np.exp(self._random.uniform(-0.3, 0.3, (len(crops), 1, 1, 1))) / SPREAD)
            numbers = np.repeat(np.arange(len(crops)), [len(part) for part in classes])
            weights = self._tensor(np.concatenate([_weights(part) for part in classes]))
            yield Batch(
                Inputs(tokens, (detail - MIDDLE) * gains, inside, turns),
                frames,
                known.flatten(1, 2),
                self._tensor(np.concatenate(boxes)),
                self._tensor(np.concatenate(classes)).long(),
                self._tensor(numbers).long(),
                weights / weights.mean(),
            )

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device).float()

    def _order(self, shares: np.ndarray) -> Iterator[int]:
        """In rounds, so that no lesson is long neglected by chance."""
        ends = shares.cumsum() / shares.sum() * len(shares)
        while True:
            chosen = ends[:-1].searchsorted(np.arange(len(shares)) + self._random.random(), "right")
            yield from self._random.permutation(chosen).tolist()

    def _crop(self, lesson: Lesson) -> tuple[np.ndarray, ...]:
        side, random, size = self._side, self._random, np.array(lesson.tokens.shape[1::-1])
        zoom = ZOOM ** random.uniform(-1, 0.7) * STRETCH ** (random.uniform(-1, 1) * np.array([1, -1]))
        zoomed = size if random.random() < UNZOOMED else (size * zoom).round().clip(2)
        spare = zoomed - side
        corner = np.floor(self._focus(lesson) * zoomed / size - side * random.uniform(0.2, 0.8, 2))
        corner = np.where(spare > 0, corner.clip(0, spare), np.round(spare * random.random(2)))
        signs = np.where([self._mirrors, self._turns], random.choice([-1, 1], 2), 1)
        # A point of the lesson lies at `point * gain + shift` in the crop.
        gain, shift = signs * zoomed / size, np.where(signs > 0, -corner, side + corner)

        def moved(boxes: np.ndarray) -> np.ndarray:
            return np.sort(np.asarray(boxes.reshape(-1, 2, 2) * gain + shift), 1)

        across, down = ((np.arange(side)[:, None] + 0.5 - shift) / gain).T
        inside = np.outer((down > 0) & (down < size[1]), (across > 0) & (across < size[0]))
        known = lesson.known.take(down.astype(int), 0, mode="clip").take(across.astype(int), 1, mode="clip")
        matrix = np.column_stack([np.diag(gain), DETAIL * shift + (gain - 1) / 2])
        detail = cv2.warpAffine(lesson.detail, matrix, (side * DETAIL,) * 2, borderValue=(MIDDLE,) * 3)
        frame = moved(np.array([0, 0, *size])).clip(0, side)[0]
        whole = moved(lesson.boxes)
        boxes = whole.clip(*frame)
        visible = np.diff(boxes, axis=1).prod((1, 2)) / np.diff(whole, axis=1).prod((1, 2))
        kept = visible > LEAST_VISIBLE
        for number in np.flatnonzero(~kept & (visible > 0)):
            (x0, y0), (x1, y1) = boxes[number].astype(int)
            known[y0 : y1 + 1, x0 : x1 + 1, lesson.classes[number]] = False
        grids, turn = [_resample(lesson.tokens, down, across), detail, inside, known], np.diag(signs)
        if self._turns and random.random() < 0.5:
            grids = [grid.swapaxes(0, 1) for grid in grids]
            turn, frame, boxes = turn[:, ::-1], frame[:, ::-1], boxes[..., ::-1]
        return *grids[:3], turn, frame.ravel(), grids[3], boxes[kept].reshape(-1, 4), lesson.classes[kept]

    def _focus(self, lesson: Lesson) -> np.ndarray:
        """(x, y) of an object, or else of a known cell."""
        cells = lesson.known_cells
        if len(lesson.boxes) and (not len(cells) or self._random.random() < 0.7):
            weights = _weights(lesson.classes)
            return np.asarray(
                self._random.choice(lesson.boxes, p=weights / weights.sum()).reshape(2, 2).mean(0)
            )
        return np.asarray(cells[self._random.integers(len(cells)), ::-1] + 0.5)


def _weights(classes: np.ndarray) -> np.ndarray:
    """Of the objects in one view, lest a crowd of small ones drown the single large one among them."""
    return np.asarray(np.bincount(classes)[classes] ** -0.5)


def _shares(lessons: Sequence[Lesson]) -> np.ndarray:
    """How often each is drawn: more if it is large, or shows a rare class."""
    shown = [np.unique(lesson.classes) for lesson in lessons]
    counts = np.bincount(np.concatenate(shown))
    rarity = np.array([(counts.max() / counts[some].min()) ** 0.25 if len(some) else 1 for some in shown])
    taught = [max(len(lesson.known_cells) / TILE_CELLS, len(lesson.boxes) / 100, 1) for lesson in lessons]
    shares, empty = rarity * np.sqrt(taught), np.array([not len(some) for some in shown])
    if empty.any():
        shares[empty] *= min(1, EMPTY_SHARE / (1 - EMPTY_SHARE) * shares[~empty].sum() / shares[empty].sum())
    return np.asarray(shares)


def _resample(tokens: Tensor, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Bilinear, as the nearest token can be half a cell off, which is much for a small object."""

    def neighbours(places: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        before, share = np.divmod(places - 0.5, 1)
        return (before.astype(int)[:, None] + [0, 1]).clip(0, length - 1), np.column_stack([1 - share, share])

    (rows, row_shares), (columns, column_shares) = map(
        neighbours, (down, across), tokens.shape[:2], strict=True
    )
    cells = rows[:, None, :, None] * tokens.shape[1] + columns[:, None]
    shares = row_shares[:, None, :, None] * column_shares[:, None]
    mixed = functional.embedding_bag(
        torch.from_numpy(cells.reshape(-1, 4)),
        tokens.flatten(0, 1),
        mode="sum",
        per_sample_weights=torch.from_numpy(shares.reshape(-1, 4)).half(),
    )
    return mixed.view(len(down), len(across), -1).numpy()
