"""What an image's labels prove about each pixel. Trainers see nothing else, so one run can mix every kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_core.formats.strokes import strokes_to_painting
from twoclicks_core.labels import Box, Labels, Rectangle, Scribble, TrueMask
from twoclicks_core.masks import Mask, stacking_order
from twoclicks_worker.vision.geometry import Size, Window, filled_box, resize_indices, scale_box

UNPAINTED = -1
RIM = 7
"""Pixels around a box's mask."""
TRUSTED_ROWS = 7
"""Beyond the rim, one row in this many counts as something else too: a weak vote for the mask."""


@dataclass(frozen=True)
class Evidence:
    """Pixel (y, x) has one of the classes in `allowed[states[y, x]]`.

    `states` is int16 (h, w) and `allowed` bool (states, classes), with background as class 0. The first
    states are the classes themselves, so a state below the number of classes is a pixel of known class.
    """

    states: NDArray[np.int16]
    allowed: NDArray[np.bool_]
    drawn: NDArray[np.int16] | None = None
    """The states before any guess was added, if one was."""

    def crop(self, window: Window) -> Evidence:
        part = np.s_[window[1] : window[3], window[0] : window[2]]
        return Evidence(
            self.states[part].copy(), self.allowed, None if self.drawn is None else self.drawn[part].copy()
        )


def resize_strokes(painting: NDArray[np.int16], size: Size) -> NDArray[np.int16]:
    """A painting (h, w) at another size, with no thin stroke lost between the rows that are kept."""
    resized = resize_indices(painting, size)
    if size[0] < painting.shape[1] / 1.5:
        y, x = np.nonzero(painting != UNPAINTED)
        rows, columns = y * size[1] // painting.shape[0], x * size[0] // painting.shape[1]
        lost = resized[rows, columns] == UNPAINTED
        resized[rows[lost], columns[lost]] = painting[y[lost], x[lost]]
    return resized


class EvidenceBuilder:
    """Paints the labels of an image of `image_size` at another `size`. What is painted later lies on top."""

    def __init__(self, class_ids: Sequence[int], image_size: Size, size: Size) -> None:
        self._indices = {class_id: index for index, class_id in enumerate(class_ids, 1)}
        self._sets = {frozenset({index}): index for index in range(len(class_ids) + 1)}
        self._possible = frozenset(range(len(class_ids) + 1))
        self._size = size
        self._image_size = image_size
        self._states = np.full(size[::-1], self._state(self._possible), np.int16)

    def add_labels(self, labels: Labels, box_masks: Sequence[Mask]) -> None:
        """`box_masks` has a mask for each of the boxes."""
        complete = labels.complete_kinds
        if "tags" in complete:
            self._possible -= self._promised(labels.done_class_ids) - self._to_indices(labels.class_ids)
        outside = self._possible
        if "boxes" in complete or "masks" in complete:
            # A class that is tagged or scribbled but has no object must be somewhere outside them.
            shapes: list[Box | TrueMask] = [*labels.boxes, *labels.masks]
            unplaced = self._to_indices(labels.class_ids - {shape.class_id for shape in shapes})
            outside -= self._promised(labels.done_class_ids) - unplaced
        self._states[:] = self._state(outside)
        for region in labels.done_regions:
            self._change(self._window(region.box), without=self._promised(region.class_ids))

        boxed = [
            (box, mask)
            for box, mask in zip(labels.boxes, box_masks, strict=True)
            if box.class_id in self._indices and not box.crowd
        ]
        # A box's mask often misses parts, so only a rim around it is surely something else.
        for box, _ in boxed:
            self._change(self._window(box.box), also=self._to_indices([box.class_id]))
        scratch = np.zeros(self._states.shape, np.uint8)
        for box, mask in boxed:
            window = self._window(box.box)
            scratch[window] = 0
            scratch[self._window(mask.box)] = self._shrink(mask)
            rim = cv2.dilate(scratch[window], np.ones((2 * RIM + 1,) * 2, np.uint8)) > 0
            trusted = (np.arange(len(rim)) % TRUSTED_ROWS == 0)[:, None]
            self._change(window, without=self._to_indices([box.class_id]), where=rim | trusted)
            if not labels.done:
                # Without this weak vote, "something else" could be learnt as a halo of another class.
                self._states[window][rim & trusted] = 0
        # Any pixel in a crowd's box may be one of the crowd, even right beside another object.
        for box in labels.boxes:
            if box.crowd:
                self._change(self._window(box.box), also=self._to_indices([box.class_id]))

        objects = [(box.class_id, mask) for box, mask in boxed]
        objects += [(mask.class_id, Mask.from_rle(mask.rle)) for mask in labels.masks]
        for index in stacking_order([mask for _, mask in objects]):
            class_id, mask = objects[index]
            if class_id in self._indices and mask.pixels.size:
                self._states[self._window(mask.box)][self._shrink(mask)] = self._indices[class_id]
        if labels.scribbles:
            self.add_painting(self.paint_strokes(labels.scribbles))

    def add_painting(self, indices: NDArray[np.int16]) -> None:
        """`indices` is (h, w) at any size: class indices, and UNPAINTED where nothing is said."""
        resized = resize_indices(indices, self._size)
        np.copyto(self._states, resized, where=resized != UNPAINTED)

    def build(self, guess: NDArray[np.int16] | None = None) -> Evidence:
        """`guess` is a painting that a method made. It counts only where the labels allow it."""
        allowed = np.zeros((len(self._sets), len(self._indices) + 1), bool)
        for classes, state in self._sets.items():
            allowed[state, list(classes)] = True
        if guess is None:
            return Evidence(self._states, allowed)
        guess = resize_indices(guess, self._size)
        usable = (guess != UNPAINTED) & allowed[self._states, guess]
        return Evidence(np.where(usable, guess, self._states), allowed, self._states)

    def _state(self, classes: frozenset[int]) -> int:
        return self._sets.setdefault(classes, len(self._sets))

    def _to_indices(self, class_ids: Iterable[int]) -> frozenset[int]:
        return frozenset(self._indices[class_id] for class_id in class_ids if class_id in self._indices)

    def _promised(self, class_ids: list[int] | None) -> frozenset[int]:
        return self._to_indices(self._indices if class_ids is None else class_ids)

    def _window(self, box: Rectangle) -> tuple[slice, slice]:
        """The rows and columns under a box of the image: at least one of each."""
        return filled_box(scale_box(box, self._image_size, self._size), self._size).window

    def _change(
        self,
        window: tuple[slice, slice],
        *,
        also: frozenset[int] = frozenset(),
        without: frozenset[int] = frozenset(),
        where: NDArray[np.bool_] | bool = True,
    ) -> None:
        states, sets = self._states[window], list(self._sets)
        changed = np.zeros(len(sets), np.int16)
        # np.bincount would first copy them at four times the size.
        present = np.zeros(len(sets), bool)
        present[states] = True
        for state in np.flatnonzero(present):
            changed[state] = self._state((sets[state] | also) - without)
        np.copyto(states, changed[states], where=where)

    def _shrink(self, mask: Mask) -> NDArray[np.bool_]:
        """The mask's pixels within `_window(mask.box)`."""
        shape = self._states[self._window(mask.box)].shape
        cover = cv2.resize(mask.pixels * np.uint8(255), shape[::-1], interpolation=cv2.INTER_AREA)
        # Half of the greatest cover, so that an object thinner than a pixel here does not vanish.
        return np.asarray(cover > cover.max() // 2)

    def paint_strokes(self, strokes: Iterable[Scribble]) -> NDArray[np.int16]:
        return strokes_to_painting(strokes, list(self._indices), self._image_size, self._size)
