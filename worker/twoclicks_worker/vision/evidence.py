"""What an image's labels prove about each pixel. Trainers see nothing else, so one run can mix every kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_core.labels import Labels, Rectangle, Scribble
from twoclicks_core.masks import Mask
from twoclicks_worker.vision.geometry import Size

UNPAINTED = -1


@dataclass(frozen=True)
class Evidence:
    """Pixel (y, x) has one of the classes in `allowed[states[y, x]]`.

    `states` is int16 (h, w) and `allowed` bool (states, classes), with background as class 0. The first
    states are the classes themselves, so a state below the number of classes is a pixel of known class.
    """

    states: NDArray[np.int16]
    allowed: NDArray[np.bool_]


class EvidenceBuilder:
    """Paints the labels of an image of `image_size` at another `size`. What is painted later lies on top."""

    def __init__(self, class_ids: Sequence[int], image_size: Size, size: Size) -> None:
        self._indices = {class_id: index for index, class_id in enumerate(class_ids, 1)}
        self._sets = {frozenset({index}): index for index in range(len(class_ids) + 1)}
        self._possible = frozenset(range(len(class_ids) + 1))
        self._size = size
        self._zoom = np.divide(size, image_size)
        self._states = np.full(size[::-1], self._state(self._possible), np.int16)

    def add_labels(self, labels: Labels, box_masks: Sequence[Mask]) -> None:
        """`box_masks` has a mask for each of the boxes."""
        complete = labels.complete_kinds
        if "tags" in complete:
            self._possible -= self._promised(labels.done_class_ids) - self._to_indices(labels.class_ids)
        outside = self._possible
        if "boxes" in complete or "masks" in complete:
            outside -= self._promised(labels.done_class_ids)
        self._states[:] = self._state(outside)
        for box in labels.boxes:
            # Beside its object, a box holds something else: the only contrast in an image that is not done.
            self._narrow(box.box, self._to_indices([box.class_id]))
        for region in labels.done_regions:
            self._narrow(region.box, self._promised(region.class_ids))

        objects = [(box.class_id, mask) for box, mask in zip(labels.boxes, box_masks, strict=True)]
        objects += [(mask.class_id, Mask.from_rle(mask.rle)) for mask in labels.masks]
        for index in stacking_order([mask for _, mask in objects]):
            self._add_object(*objects[index])
        if labels.scribbles:
            self.add_painting(self._paint_strokes(labels.scribbles))

    def add_painting(self, indices: NDArray[np.int16]) -> None:
        """`indices` is (h, w) at any size: class indices, and UNPAINTED where nothing is said."""
        resized = cv2.resize(indices, self._size, interpolation=cv2.INTER_NEAREST_EXACT)
        np.copyto(self._states, resized, where=resized != UNPAINTED)

    def build(self) -> Evidence:
        allowed = np.zeros((len(self._sets), len(self._indices) + 1), bool)
        for classes, state in self._sets.items():
            allowed[state, list(classes)] = True
        return Evidence(self._states, allowed)

    def _state(self, classes: frozenset[int]) -> int:
        return self._sets.setdefault(classes, len(self._sets))

    def _to_indices(self, class_ids: Iterable[int]) -> frozenset[int]:
        return frozenset(self._indices[class_id] for class_id in class_ids if class_id in self._indices)

    def _promised(self, class_ids: list[int] | None) -> frozenset[int]:
        return self._to_indices(self._indices if class_ids is None else class_ids)

    def _window(self, box: Rectangle) -> NDArray[np.int16]:
        """The states under a box of the image: at least one."""
        corners = (np.reshape(box, (2, 2)) * self._zoom).round().astype(int)
        x0, y0 = np.minimum(corners[0], np.subtract(self._size, 1))
        return self._states[y0 : max(corners[1, 1], y0 + 1), x0 : max(corners[1, 0], x0 + 1)]

    def _narrow(self, box: Rectangle, absent: frozenset[int]) -> None:
        window = self._window(box)
        sets = list(self._sets)
        for state in np.flatnonzero(np.bincount(window.ravel())):
            window[window == state] = self._state(sets[state] - absent)

    def _add_object(self, class_id: int, mask: Mask) -> None:
        if class_id not in self._indices or not mask.pixels.size:
            return
        window = self._window(mask.box)
        cover = cv2.resize(mask.pixels * np.uint8(255), window.shape[::-1], interpolation=cv2.INTER_AREA)
        # Half of the greatest cover, so that an object thinner than a pixel here does not vanish.
        window[cover > cover.max() // 2] = self._indices[class_id]

    def _paint_strokes(self, strokes: Iterable[Scribble]) -> NDArray[np.int16]:
        painting = np.full(self._size[::-1], UNPAINTED, np.int16)
        for stroke in strokes:
            index = 0 if stroke.class_id is None else self._indices.get(stroke.class_id, UNPAINTED)
            points = np.floor(np.array([stroke.points[0], *stroke.points]) * self._zoom).astype(np.int32)
            width = max(1, round(2 * stroke.radius * self._zoom.mean()))
            cv2.polylines(painting, [points], False, (UNPAINTED if stroke.erase else index,), width)
        return painting


def stacking_order(masks: Sequence[Mask]) -> list[int]:
    """Indices from the bottom up: a smaller object lies on top of a larger one."""
    return sorted(range(len(masks)), key=lambda index: -np.count_nonzero(masks[index].pixels))
