"""At what resolutions the detector looks at an image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from twoclicks_worker.vision.geometry import PATCH, TILE, Scale, Size, choose_scale
from twoclicks_worker.vision.objects.decoding import LONGEST

LEEWAY = 1.25
"""Two levels both answer for objects this near to the length that parts them."""


def choose_object_scale(objects: Sequence[tuple[int, float, int]]) -> Scale:
    """As `choose_scale`, but small objects count as much as large ones, so they too must fill a token."""
    classes, sides, image_sides = np.array(objects, float).T
    smaller = np.zeros(len(objects), bool)
    for own in classes == np.unique(classes)[:, None]:
        smaller[own] = sides[own] <= np.median(sides[own])
    doubled = [
        (key, 2 * side, long) for (key, side, long), small in zip(objects, smaller, strict=True) if small
    ]
    typical = int(np.median(image_sides))
    scales = choose_scale(objects), choose_scale(doubled)
    return max(scales, key=lambda scale: scale.working_size((typical, typical)))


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
