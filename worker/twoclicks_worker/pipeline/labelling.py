"""From an example's labels to masks and evidence."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_core.examples import Example
from twoclicks_core.formats.index_png import read_indices
from twoclicks_core.labels import Labels, Rectangle
from twoclicks_core.masks import Mask
from twoclicks_core.recipes import Method
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.evidence import Evidence, EvidenceBuilder, stacking_order
from twoclicks_worker.vision.geometry import Scale, Size, choose_scale, filled_box

SCALE_EXAMPLES = 200
"""How many examples are enough to tell the size of a project's objects."""


def photo_of(example: Example) -> Photo:
    return Photo(example.path, example.digest, example.size)


def object_boxes(labels: Labels) -> list[tuple[int, Rectangle]]:
    """The class and box of each object, whether it was drawn as a box or as a mask."""
    boxes = [(box.class_id, box.box) for box in labels.boxes]
    return boxes + [(mask.class_id, Mask.from_rle(mask.rle).box) for mask in labels.masks]


def box_masks(encoders: Encoders, photo: Photo, example: Example, method: Method) -> list[Mask]:
    boxes = example.labels.boxes
    if method.name == "filled-boxes" or not boxes:
        return [filled_box(box.box, example.size) for box in boxes]
    return [Mask.from_rle(rle) for rle in encoders.masks(photo, [box.prompt for box in boxes])]


def instance_map(encoders: Encoders, example: Example, method: Method) -> NDArray[np.uint16]:
    """(height, width), with k on the object of the k-th box."""
    masks = box_masks(encoders, photo_of(example), example, method)
    instances = np.zeros(example.size[::-1], np.uint16)
    for index in stacking_order(masks):
        instances[masks[index].window][masks[index].pixels] = index + 1
    return instances


def gather_evidence(
    encoders: Encoders, photo: Photo, example: Example, method: Method, class_ids: Sequence[int], size: Size
) -> Evidence:
    builder = EvidenceBuilder(class_ids, example.size, size)
    # A true map of the whole image leaves nothing for the weaker labels to add.
    if example.mask_map is None:
        builder.add_labels(example.labels, box_masks(encoders, photo, example, method))
    if painting := example.mask_map or example.scribble_map:
        builder.add_painting(read_indices(painting, example.size, len(class_ids)))
    return builder.build()


def scale_for(examples: Sequence[Example], class_ids: Sequence[int]) -> Scale:
    sample = examples[:: 1 + (len(examples) - 1) // SCALE_EXAMPLES or 1]
    return choose_scale(
        [
            (class_id, area**0.5, max(example.size))
            for example in sample
            for class_id, area in _box_areas(example, len(class_ids))
            if class_id in class_ids and area > 0
        ]
    )


def _box_areas(example: Example, classes: int) -> Iterator[tuple[int, float]]:
    """The class of each object, and the area of the box around it."""
    for class_id, (x0, y0, x1, y1) in object_boxes(example.labels):
        yield class_id, (x1 - x0) * (y1 - y0)
    if example.mask_map and not example.labels.boxes:
        indices = read_indices(example.mask_map, example.size, classes)
        for index in np.flatnonzero(np.bincount(indices[indices > 0])).tolist():
            regions = cv2.connectedComponentsWithStats((indices == index).view(np.uint8))[2][1:]
            yield from ((index, int(width) * int(height)) for _, _, width, height, _ in regions)
