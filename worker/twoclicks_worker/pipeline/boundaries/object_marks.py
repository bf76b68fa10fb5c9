"""The outlines of one image's objects as marks: from true masks, boxes and a model's detections."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from twoclicks_core.examples import Example
from twoclicks_core.labels import Rectangle
from twoclicks_core.masks import Mask, paint_objects
from twoclicks_core.recipes import Generator
from twoclicks_worker.pipeline.boundaries.truth import true_regions
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import class_prior, object_boxes
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.boundaries.generators import marks_from_boxes
from twoclicks_worker.vision.boundaries.marks import IGNORE, NEGATIVE, POSITIVE, Marks
from twoclicks_worker.vision.boundaries.protocols import true_lines
from twoclicks_worker.vision.boundaries.tidying import tidy
from twoclicks_worker.vision.detections import Detection, undrawn
from twoclicks_worker.vision.geometry import Size, filled_box, resize_indices, scale_box

SURE = 0.8
"""A detection with a lower score is ignored, as in Khoreva et al."""
MIN_SPAN = 0.5
"""A mask that spans less of its box has lost part of the object."""
MARGIN = 4
"""Pixels of the canvas around a box, in which its object's outline may lie."""

_GENERATORS: dict[Generator, str] = {
    "sam": "SAM's outlines",
    "felzenszwalb": "Felzenszwalb's segments",
    "grabcut": "GrabCut's outlines",
    "selective-search": "Selective Search regions",
    "grouped-regions": "grouped regions",
    "consensus": "the consensus of three methods",
}


class ObjectMarks:
    """Draws on a canvas of `size`. The `semantic` model finds the objects that nobody has boxed."""

    def __init__(
        self,
        encoders: Encoders,
        semantic: Model,
        generator: Generator,
        example: Example,
        photo: Photo,
        size: Size,
    ) -> None:
        self._encoders, self._semantic, self._generator = encoders, semantic, generator
        self._example, self._photo, self._size = example, photo, size
        self._class_ids = list(semantic.info.classes)
        # A true map of the whole image leaves nothing for the weaker labels to add.
        boxes = [] if example.mask_map else example.labels.boxes
        self._boxes = [box for box in boxes if box.class_id in self._class_ids and not box.crowd]
        self._detects = example.has_unplaced_classes or not example.is_labelled

    @property
    def source(self) -> str:
        """Where the marks come from, in words."""
        sources = {
            "the outlines of true masks": self._example.has_masks,
            f"{_GENERATORS[self._generator]} in the boxes": self._boxes,
            "the objects that the model detects": self._detects,
        }
        text = ", and ".join(name for name, used in sources.items() if used) or "labels that show no object"
        return text[0].upper() + text[1:]

    def draw(self) -> Marks:
        marks = self._ground()
        self._ignore_crowds(marks)
        detected = []
        for detection in self._detect() if self._detects else ():
            if detection.score >= SURE:
                detected.append(detection.mask)
            else:
                marks[self._place(detection.mask.box, detection.mask.size, MARGIN).window] = IGNORE
        regions = np.zeros(marks.shape, np.int32)
        if self._example.has_masks:
            regions = resize_indices(true_regions(self._example, self._class_ids)[1], self._size)
        if self._generator == "sam":
            # What people drew lies on top.
            for masks in self._box_masks(marks), detected:
                painted = paint_objects([tidy(self._on_canvas(mask)) for mask in masks], self._size)
                regions = np.where((regions == 0) & (painted > 0), painted + regions.max(), regions)
        else:
            boxes = [self._place(box.box, self._example.size).box for box in self._boxes]
            boxes += [self._place(mask.box, mask.size).box for mask in detected]
            np.maximum(
                marks, marks_from_boxes(self._generator, self._photo.pixels(self._size), boxes), out=marks
            )
        marks[true_lines(regions)] = POSITIVE
        return marks

    def _ground(self) -> Marks:
        """Negative, but ignored where there may be objects that nobody has boxed yet."""
        example, labels = self._example, self._example.labels
        if self._detects or example.mask_map or (not example.is_open and self._covers(labels.done_class_ids)):
            return np.full(self._size[::-1], NEGATIVE, np.uint8)
        marks = np.full(self._size[::-1], IGNORE, np.uint8)
        for region in labels.done_regions:
            if self._covers(region.class_ids):
                marks[self._place(region.box, example.size).window] = NEGATIVE
        for _, box in object_boxes(labels):
            marks[self._place(box, example.size, 2 * MARGIN).window] = NEGATIVE
        return marks

    def _ignore_crowds(self, marks: Marks) -> None:
        """Nobody has drawn the outlines within one."""
        labels = self._example.labels
        for box in labels.boxes:
            if box.crowd and box.class_id in self._class_ids:
                marks[self._place(box.box, self._example.size, MARGIN).window] = IGNORE
        for crowd in labels.masks:
            if crowd.crowd and crowd.class_id in self._class_ids:
                marks[crowd.rle.sample(self._size)] = IGNORE

    def _box_masks(self, marks: Marks) -> list[Mask]:
        """SAM's mask for each box. Where one is in doubt, the rest of its box becomes ignored."""
        if not self._boxes:
            return []
        masks = self._encoders.decoded_masks(self._photo, [box.prompt for box in self._boxes])
        for box, mask in zip(self._boxes, masks, strict=True):
            if mask.pixels.size < MIN_SPAN * filled_box(box.box, mask.size).pixels.size:
                marks[self._place(box.box, mask.size, MARGIN).window] = IGNORE
        return masks

    def _detect(self) -> list[Detection]:
        """The objects of the classes that the labels allow, but for those that are drawn."""
        example = self._example
        scores, context = self._semantic.cells(self._encoders, self._photo)
        if example.has_unplaced_classes:
            prior = torch.from_numpy(class_prior(example, self._class_ids))
            scores = (scores + prior.to(scores.device)).log_softmax(2)
        detections = self._semantic.detect(self._encoders, self._photo, (scores, context))
        drawn = [box for _, box in object_boxes(example.labels)]
        return undrawn(detections, drawn, example.size)

    def _covers(self, promised: Sequence[int] | None) -> bool:
        return promised is None or set(promised) >= set(self._class_ids)

    def _on_canvas(self, mask: Mask) -> Mask:
        place = self._place(mask.box, mask.size)
        cover = cv2.resize(mask.pixels * np.uint8(255), place.pixels.shape[::-1])
        return replace(place, pixels=cover > 127)

    def _place(self, box: Rectangle, source: Size, margin: int = 0) -> Mask:
        """A box of an image of the size `source`, grown by `margin`, on the canvas."""
        x0, y0, x1, y1 = scale_box(box, source, self._size)
        width, height = self._size
        grown = max(x0 - margin, 0), max(y0 - margin, 0), min(x1 + margin, width), min(y1 + margin, height)
        return filled_box(grown, self._size)
