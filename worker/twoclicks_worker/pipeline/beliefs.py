"""What the live model makes of one image: its masks, where it is unsure, and the boxes that it suggests."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_core.labels import Labels, Rectangle
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import object_boxes
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.detections import detect, undrawn
from twoclicks_worker.vision.geometry import PATCH, scale_box
from twoclicks_worker.vision.inference import label_pixels

UNSURE_MARGIN = 0.35
MIN_SUGGESTION_SCORE = 0.55
MAX_SUGGESTIONS = 100


@dataclass(frozen=True)
class Suggestion:
    class_id: int
    box: Rectangle
    """In pixels of the image."""
    score: float
    detected: bool = False
    """Whether a detector found it. The live model takes objects that touch for one."""


@dataclass(frozen=True)
class Belief:
    indices: NDArray[np.uint16]
    """(h, w) at the model's working size, as is `unsure`."""
    unsure: NDArray[np.bool_]
    suggestions: list[Suggestion]


def believe(encoders: Encoders, model: Model, photo: Photo, labels: Labels) -> Belief:
    size = model.info.scale.working_size(photo.size)
    cells, pixels = model.cells(encoders, photo), photo.pixels(size)
    indices = label_pixels(model.head, cells, pixels, size, lambda: pixels)
    best, second = (
        cv2.resize(plane.cpu().numpy(), size) for plane in cells[0].exp().topk(2).values.unbind(-1)
    )

    drawn = [box for _, box in object_boxes(labels)] + [region.box for region in labels.done_regions]
    class_ids = list(model.info.classes)
    detections = [] if labels.classes_done else detect(indices, best)
    suggestions = [
        Suggestion(class_ids[one.index - 1], scale_box(one.mask.box, size, photo.size), round(one.score, 3))
        for one in undrawn(detections, drawn, photo.size)
        if one.mask.pixels.sum() >= PATCH**2 / 2 and one.score >= MIN_SUGGESTION_SCORE
    ]
    suggestions.sort(key=lambda suggestion: -suggestion.score)
    return Belief(indices, best - second < UNSURE_MARGIN, suggestions[:MAX_SUGGESTIONS])
