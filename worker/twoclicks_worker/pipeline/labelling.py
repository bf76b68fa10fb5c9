"""From an example's labels to masks and evidence."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_core.examples import Example
from twoclicks_core.formats.index_png import read_indices
from twoclicks_core.labels import Box, Labels, Rectangle
from twoclicks_core.masks import Mask, split_indices, stacking_order
from twoclicks_core.recipes import Method
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.evidence import Evidence, EvidenceBuilder, resize_strokes
from twoclicks_worker.vision.geometry import Scale, Size, choose_scale, filled_box
from twoclicks_worker.vision.graph_cut import grabcut

STROKE_SIDE = 1536
"""Strokes are followed at the image's own size, up to this long side."""
UNSEEN, RULED_OUT = -2, -30
"""What a class's score loses in an image where no label shows it, and in one that is known to lack it."""
SCALE_EXAMPLES = 200
"""How many examples are enough to tell the size of a project's objects."""


def photo_of(example: Example) -> Photo:
    return Photo(example.path, example.digest, example.size)


def object_boxes(labels: Labels) -> list[tuple[int, Rectangle]]:
    """The class and box of each object, whether it was drawn as a box or as a mask."""
    boxes = [(box.class_id, box.box) for box in labels.boxes]
    return boxes + [(mask.class_id, Mask.from_rle(mask.rle).box) for mask in labels.masks]


def box_masks(encoders: Encoders, photo: Photo, example: Example, method: Method) -> list[Mask]:
    """One for each box. A crowd's is empty, as no one object fills it."""
    boxes = example.labels.boxes
    made = iter(_make_masks(encoders, photo, example, [box for box in boxes if not box.crowd], method))
    nothing = Mask(np.zeros((0, 0), bool), 0, 0, example.size)
    return [nothing if box.crowd else next(made) for box in boxes]


def _make_masks(
    encoders: Encoders, photo: Photo, example: Example, boxes: Sequence[Box], method: Method
) -> list[Mask]:
    filled = [filled_box(box.box, example.size) for box in boxes]
    if method.box_masks == "filled" or not boxes:
        return filled
    if method.box_masks == "grabcut":
        pixels = photo.pixels(example.size)
        return [replace(mask, pixels=grabcut(pixels, mask.box)) for mask in filled]
    return encoders.decoded_masks(photo, [box.prompt for box in boxes])


def drawn_masks(
    encoders: Encoders, photo: Photo, example: Example, method: Method, class_ids: Sequence[int]
) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """Class indices (height, width) of its boxes and true masks, and k on the object of the k-th box."""
    labels = example.labels
    masks = box_masks(encoders, photo, example, method) + [Mask.from_rle(mask.rle) for mask in labels.masks]
    owners = [box.class_id for box in labels.boxes] + [mask.class_id for mask in labels.masks]
    indices, instances = np.zeros((2, *example.size[::-1]), np.uint16)
    for number in stacking_order(masks):
        if owners[number] in class_ids:
            window, pixels = masks[number].window, masks[number].pixels
            indices[window][pixels] = class_ids.index(owners[number]) + 1
            instances[window][pixels] = number + 1 if number < len(labels.boxes) else 0
    if example.mask_map:
        indices = read_indices(example.mask_map, example.size, len(class_ids)).clip(0).astype(np.uint16)
    return indices, instances


def gather_evidence(
    encoders: Encoders,
    photo: Photo,
    example: Example,
    method: Method,
    class_ids: Sequence[int],
    size: Size,
    guess: NDArray[np.int16] | None = None,
) -> Evidence:
    builder = EvidenceBuilder(class_ids, example.size, size)
    # A true map of the whole image leaves nothing for the weaker labels to add.
    if example.mask_map is None:
        builder.add_labels(example.labels, box_masks(encoders, photo, example, method))
    if painting := example.mask_map or example.scribble_map:
        indices = read_indices(painting, example.size, len(class_ids))
        builder.add_painting(indices if example.mask_map else resize_strokes(indices, size))
    return builder.build(guess)


def strokes_of(example: Example, class_ids: Sequence[int]) -> NDArray[np.int16] | None:
    """Its scribbles as a painting (h, w), or None if it has none."""
    zoom = min(1, STROKE_SIDE / max(example.size))
    width, height = (max(1, round(zoom * side)) for side in example.size)
    if example.scribble_map:
        indices = read_indices(example.scribble_map, example.size, len(class_ids))
        return resize_strokes(indices, (width, height))
    if example.labels.scribbles:
        return EvidenceBuilder(class_ids, example.size, (width, height)).paint_strokes(
            example.labels.scribbles
        )
    return None


def class_prior(example: Example, class_ids: Sequence[int]) -> NDArray[np.float32]:
    """(1 + classes,): 0 for the background and the classes that its labels show, else UNSEEN or RULED_OUT."""
    labels = example.labels
    prior = np.full(len(class_ids) + 1, UNSEEN, np.float32)
    if example.mask_map or set(labels.complete_kinds) - {"scribbles"}:
        promised = class_ids if labels.done_class_ids is None else labels.done_class_ids
        prior[1:][np.isin(class_ids, promised)] = RULED_OUT
    prior[1:][np.isin(class_ids, list(labels.class_ids))] = prior[0] = 0
    if painting := example.mask_map or example.scribble_map:
        indices = read_indices(painting, example.size, len(class_ids))
        prior[indices[indices > 0]] = 0
    return prior


def scale_sample(examples: Sequence[Example]) -> Sequence[Example]:
    return examples[:: 1 + (len(examples) - 1) // SCALE_EXAMPLES or 1]


def scale_for(
    examples: Sequence[Example], class_ids: Sequence[int], paintings: Iterable[np.ndarray | None] = ()
) -> Scale:
    """`paintings` can give class indices (h, w), at any size, for each of `scale_sample(examples)`."""
    return choose_scale(
        [
            (class_id, area**0.5, max(example.size))
            for example, painting in zip_longest(scale_sample(examples), paintings)
            for class_id, area in _box_areas(example, class_ids, painting)
            if class_id in class_ids and area > 0
        ]
    )


def _box_areas(
    example: Example, class_ids: Sequence[int], painting: np.ndarray | None
) -> Iterator[tuple[int, float]]:
    """The class of each object, and the area of the box around it."""
    for class_id, (x0, y0, x1, y1) in object_boxes(example.labels):
        yield class_id, (x1 - x0) * (y1 - y0)
    if example.mask_map and not example.labels.boxes:
        painting = read_indices(example.mask_map, example.size, len(class_ids))
    if painting is not None:
        pixel_area = math.prod(example.size) / painting.size
        for index, mask in split_indices(painting.clip(0)):
            for _, _, width, height, _ in cv2.connectedComponentsWithStats(mask.pixels.view(np.uint8))[2][1:]:
                yield class_ids[index - 1], int(width) * int(height) * pixel_area
