"""Masks for labelled images: what their labels prove, and a model's belief for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.labels import naming
from twoclicks_core.recipes import Method, Recipe
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import drawn_masks, photo_of, strokes_of
from twoclicks_worker.pipeline.phases import LABELLING
from twoclicks_worker.vision.evidence import UNPAINTED
from twoclicks_worker.vision.geometry import filled_box, resize_indices
from twoclicks_worker.vision.progress import Progress

# Boxes and masks need no model, and are spared the seconds that importing torch takes.
if TYPE_CHECKING:
    from twoclicks_worker.pipeline.completion import Completer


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
) -> Iterator[tuple[Example, PseudoLabel]]:
    """For each example that has labels of the method's kinds, in order."""
    usable = usable_examples(examples, recipe.method)
    completer = train_completer(encoders, usable, classes, recipe, progress, seed)

    def make(example: Example) -> tuple[Example, PseudoLabel]:
        return example, label_example(encoders, example, list(classes), recipe.method, completer)

    return progress.map(LABELLING, make, usable)


def usable_examples(examples: Sequence[Example], method: Method) -> list[Example]:
    """Those with labels of the method's kinds, and with only those."""
    usable = [kept for example in examples if (kept := example.only(method.kinds))]
    if not usable:
        raise InputError(f"No image has {' or '.join(method.kinds)}, which {method.name} reads. Add some.")
    return usable


def train_completer(
    encoders: Encoders,
    usable: Sequence[Example],
    classes: dict[int, str],
    recipe: Recipe,
    progress: Progress,
    seed: int = 0,
    checkpoint: Path | None = None,
) -> Completer | None:
    """None if the labels leave nothing to a model."""
    if recipe.method.loss != "label-uncertainty" and not any(one.has_unplaced_classes for one in usable):
        return None
    from twoclicks_worker.pipeline.completion import Completer
    from twoclicks_worker.pipeline.training import train

    trained = train(encoders, usable, classes, recipe, progress, seed, checkpoint)
    return Completer(encoders, recipe.method, trained.model, trained.spread, trained.easiness)


def label_example(
    encoders: Encoders, example: Example, class_ids: list[int], method: Method, completer: Completer | None
) -> PseudoLabel:
    with naming(example.name):
        photo = photo_of(example)
        indices, instances = drawn_masks(encoders, photo, example, method, class_ids)
        label = PseudoLabel(indices, instances, np.zeros(indices.shape, bool), 1.0)
        if example.mask_map:
            return label
        if example.is_open:
            # There may be objects that nobody has boxed yet.
            label = replace(label, unsure=indices == 0, easiness=0.5)
        if completer is not None:
            label = completer.complete(example, photo, label)
        for window in (filled_box(box.box, example.size).window for box in example.labels.boxes if box.crowd):
            label.unsure[window] |= indices[window] == 0
        _obey(example, class_ids, label, indices > 0)
        return label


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
