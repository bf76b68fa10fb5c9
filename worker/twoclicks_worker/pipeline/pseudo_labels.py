"""Masks for labelled images: what their labels prove, and a model's belief for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.labels import naming
from twoclicks_core.recipes import Recipe
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import drawn_masks, photo_of
from twoclicks_worker.pipeline.phases import LABELLING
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

        completer = Completer(encoders, train(encoders, usable, classes, recipe, progress, seed), method)

    def label(example: Example) -> tuple[Example, PseudoLabel]:
        with naming(example.name):
            photo = photo_of(example)
            indices, instances = drawn_masks(encoders, photo, example, method, list(classes))
            drawn = PseudoLabel(indices, instances, np.zeros(indices.shape, bool), 1.0)
            return example, drawn if completer is None else completer.complete(example, photo, drawn)

    return progress.map(LABELLING, label, usable)
