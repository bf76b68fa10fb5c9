"""Masks for labelled images: what their labels prove, and a model's belief for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.labels import naming
from twoclicks_core.recipes import Recipe
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import drawn_masks, photo_of, strokes_of
from twoclicks_worker.pipeline.phases import LABELLING
from twoclicks_worker.vision.evidence import UNPAINTED
from twoclicks_worker.vision.geometry import filled_box, resize_indices
from twoclicks_worker.vision.progress import Progress


@dataclass(frozen=True)
class PseudoLabel:
    indices: NDArray[np.uint16]
    """(height, width) of the image, as are the other arrays: 0 is background, and k the k-th class."""
    instances: NDArray[np.uint16]
    """k on the object of the k-th box."""
    unsure: NDArray[np.bool_]
    easiness: float
    """From 0 to 1. The lower, the more the image needs a box or a scribble."""


def pseudo_label(
    encoders: Encoders,
    examples: Sequence[Example],
    classes: dict[int, str],
    recipe: Recipe,
    progress: Progress,
    seed: int = 0,
    checkpoint: Path | None = None,
) -> Iterator[tuple[Example, PseudoLabel]]:
    """For each example that has labels of the method's kinds, in order."""
    method = recipe.method
    usable = [kept for example in examples if (kept := example.only(method.kinds))]
    if not usable:
        raise InputError(f"No image has {' or '.join(method.kinds)}, which {method.name} reads. Add some.")
    completer = None
    if method.loss == "label-uncertainty" or any(example.has_unplaced_classes for example in usable):
        # Boxes and masks need no model, and are spared the seconds that importing torch takes.
        from twoclicks_worker.pipeline.completion import Completer
        from twoclicks_worker.pipeline.training import train

        completer = Completer(
            encoders, train(encoders, usable, classes, recipe, progress, seed, checkpoint), method
        )

    def make(example: Example) -> tuple[Example, PseudoLabel]:
        with naming(example.name):
            photo = photo_of(example)
            indices, instances = drawn_masks(encoders, photo, example, method, list(classes))
            label = PseudoLabel(indices, instances, np.zeros(indices.shape, bool), 1.0)
            if example.mask_map:
                return example, label
            if example.is_open:
                # There may be objects that nobody has boxed yet.
                label = replace(label, unsure=indices == 0, easiness=0.5)
            if completer is not None:
                label = completer.complete(example, photo, label)
            _obey(example, list(classes), label, indices > 0)
            return example, label

    return progress.map(LABELLING, make, usable)


def _obey(example: Example, class_ids: list[int], label: PseudoLabel, outlined: NDArray[np.bool_]) -> None:
    """Changes the label where done regions or strokes say otherwise. `outlined` is (height, width)."""
    for region in example.labels.done_regions:
        window = filled_box(region.box, example.size).window
        promised = np.isin([0, *class_ids], class_ids if region.class_ids is None else region.class_ids)
        label.indices[window][promised[label.indices[window]] & ~outlined[window]] = 0
        label.unsure[window] = False
    if (strokes := strokes_of(example, class_ids)) is not None:
        strokes = resize_indices(strokes, example.size)
        painted = strokes != UNPAINTED
        label.instances[painted & (strokes != label.indices)] = 0
        label.indices[painted], label.unsure[painted] = strokes[painted], False
