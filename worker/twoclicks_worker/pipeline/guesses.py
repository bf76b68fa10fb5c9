"""What the methods make of scribbles, and the choice among the methods' guesses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.examples import Example
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import strokes_of
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.reading import Guess, Reader
from twoclicks_worker.pipeline.tag_guesses import TagLocator
from twoclicks_worker.vision.evidence import UNPAINTED
from twoclicks_worker.vision.geometry import resize_indices
from twoclicks_worker.vision.graph_cut import propose
from twoclicks_worker.vision.progress import Progress
from twoclicks_worker.vision.snapping import outline

LEFT_OUT, AUGMENTED = 0.17, 0.2
"""The shares of the hardest and of the easiest images, as in Shimoda and Yanai's best run."""


@dataclass(frozen=True)
class Plan:
    """What to train on, once a method has looked at the labels."""

    reader: Reader
    examples: Sequence[Example]
    augmented: Sequence[Example] = ()
    """These are seen at a second size too."""
    easiness: Mapping[str, float] = field(default_factory=dict)
    """By name, where the method has a score of its own."""


def make_plan(reader: Reader, examples: Sequence[Example], progress: Progress, seed: int) -> Plan:
    labeller = reader.method.labeller
    if labeller == "drawn":
        return Plan(reader, examples)
    if labeller == "graph-cut":
        return Plan(replace(reader, guess=partial(_graph_cut, reader.class_ids)), examples)
    locator = TagLocator(reader, examples, progress, seed)
    if labeller == "spread":
        return Plan(replace(reader, guess=_spread(reader, locator)), examples)

    locator.fit()
    reader = replace(reader, guess=locator.guess)
    if labeller not in ("dcsm", "easiness"):
        return Plan(reader, examples)
    easiness = locator.easiness()
    if labeller == "dcsm":
        return Plan(reader, examples, (), easiness)
    low, high = np.quantile(list(easiness.values()), [LEFT_OUT, 1 - AUGMENTED], method="lower")
    # An image with no tags has no score: it is plain background, and is kept.
    kept = [example for example in examples if easiness.get(example.name, low) >= low]
    return Plan(reader, kept, [e for e in kept if easiness.get(e.name, -1) >= high], easiness)


def stroke_masks(
    encoders: Encoders, class_ids: Sequence[int], example: Example, photo: Photo
) -> NDArray[np.int16] | None:
    """Its strokes spread over their objects, or None if they have nothing to add."""
    strokes = strokes_of(example, class_ids) if example.is_open else None
    return None if strokes is None or strokes.max() < 1 else encoders.stroke_masks(photo, strokes)


def _spread(reader: Reader, locator: TagLocator) -> Guess:
    if locator.is_needed():
        locator.fit()

    def guess(example: Example, photo: Photo) -> NDArray[np.int16] | None:
        spread = stroke_masks(reader.encoders, reader.class_ids, example, photo)
        tagged = locator.guess(example, photo)
        if tagged is not None and reader.snap:
            tagged = outline(
                resize_indices(tagged, photo.size), partial(reader.encoders.decoded_masks, photo)
            )
        if spread is None or tagged is None:
            return tagged if spread is None else spread
        return np.where(
            spread == UNPAINTED, resize_indices(tagged, (spread.shape[1], spread.shape[0])), spread
        )

    return guess


def _graph_cut(class_ids: Sequence[int], example: Example, photo: Photo) -> NDArray[np.int16] | None:
    strokes = strokes_of(example, class_ids)
    return None if strokes is None else propose(photo.pixels((strokes.shape[1], strokes.shape[0])), strokes)
