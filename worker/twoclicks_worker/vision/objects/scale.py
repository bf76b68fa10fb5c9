"""At what resolutions the detector looks at an image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from twoclicks_worker.vision.geometry import MIN_OBJECT_SIDE, PATCH, TILE, Scale, Size, choose_scale
from twoclicks_worker.vision.objects.decoding import LONGEST

LEEWAY = 1.25
"""Two levels both answer for objects this near to the length that parts them."""


def choose_object_scale(objects: Sequence[tuple[int, float, int]]) -> Scale:
    """As `choose_scale`, but a small object counts as much as a large one, so most must fill a token."""
    classes, sides, image_sides = np.array(objects, float).T
    for key in np.unique(classes):
        own = classes == key
        shares = sides[own] / image_sides[own]
        typical = np.quantile(shares, 0.5, weights=sides[own], method="inverted_cdf")
        sides[own] *= min(1, MIN_OBJECT_SIDE / PATCH * np.quantile(shares, 0.25) / typical)
    return choose_scale([(key, side, long) for (key, _, long), side in zip(objects, sides, strict=True)])


@dataclass(frozen=True)
class Level:
    """One resolution of an image, and the objects that it answers for, by their long sides in its cells."""

    scale: Scale
    shortest: float
    longest: float


def levels(scale: Scale, size: Size, longest: float) -> Iterator[Level]:
    """The working size, and then its halves, until one shows whole an object `longest` cells long there."""
    side, shortest = max(scale.working_size(size)), 0.0
    while side > TILE and longest > LONGEST:
        yield Level(scale, shortest, LONGEST * LEEWAY)
        scale = Scale(max(TILE, PATCH * round(side / 2 / PATCH)))
        zoom, side = scale.long_side / side, scale.long_side
        shortest, longest = LONGEST * zoom / LEEWAY, longest * zoom
    yield Level(scale, shortest, math.inf)
