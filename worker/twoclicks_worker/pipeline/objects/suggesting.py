"""A trained detector's boxes, as suggestions to whoever labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from twoclicks_core.formats.polygons import bounds
from twoclicks_core.labels import Labels, Rectangle
from twoclicks_worker.pipeline.beliefs import Suggestion
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import tiles
from twoclicks_worker.vision.objects.overlaps import box_areas, box_array, meeting
from twoclicks_worker.vision.objects.records import LEAST_SCORE

# Whoever loads the model waits for torchvision, and that is not the editor.
if TYPE_CHECKING:
    from twoclicks_worker.pipeline.objects.model import ObjectModel

MOST_TILES = {"dinov2": 36, "dinov2-base": 12}
"""Of an image at all its levels, by encoder. More would keep the detector from others for minutes."""
MOST_SUGGESTIONS = 1000
SAME_OBJECT = 0.5


@dataclass(frozen=True)
class Detected:
    class_ids: Sequence[int] = ()
    """Those that were looked for."""
    boxes: Sequence[Suggestion] = ()
    """Best first."""


def detect_boxes(encoders: Encoders, model: ObjectModel, photo: Photo) -> Detected:
    from twoclicks_worker.vision.objects.scale import levels

    info, class_ids = model.info, list(model.info.classes)
    sizes = (level.scale.working_size(photo.size) for level in levels(info.scale, photo.size, info.longest))
    if sum(len(tiles(size)) for size in sizes) > MOST_TILES[model.networks[0]]:
        return Detected()
    # An accepted box gets its mask from SAM, so the model's own would be wasted.
    found = replace(model, masker=None).predict(encoders, photo, least=max(info.threshold, LEAST_SCORE))
    boxes = [Suggestion(class_ids[one.index - 1], one.box, round(one.score, 3), True) for one in found]
    return Detected(model.taught, boxes)


def unanswered(suggestions: Sequence[Suggestion], labels: Labels) -> list[Suggestion]:
    """Those that are no drawn object, and do not lie mostly in a done area or a crowd of their class."""
    drawn = [(one, one.box) for one in labels.boxes] + [(one, bounds(one.rle)) for one in labels.masks]
    boxes = box_array(one.box for one in suggestions)
    areas, classes = box_areas(boxes), np.array([one.class_id for one in suggestions])
    answered = np.zeros(len(boxes), bool)

    objects = box_array(box for one, box in drawn if not one.crowd)
    here, there, shared = meeting(boxes, objects)
    answered[here[shared > SAME_OBJECT * (areas[here] + box_areas(objects)[there] - shared)]] = True

    closed: list[tuple[int, Rectangle]] = [(one.class_id, box) for one, box in drawn if one.crowd]
    closed += [(0, region.box) for region in labels.done_regions]
    here, there, shared = meeting(boxes, box_array(box for _, box in closed))
    owners = np.array([class_id for class_id, _ in closed])[there]
    answered[here[(2 * shared > areas[here]) & ((owners == 0) | (owners == classes[here]))]] = True
    return list(compress(suggestions, ~answered))[:MOST_SUGGESTIONS]
