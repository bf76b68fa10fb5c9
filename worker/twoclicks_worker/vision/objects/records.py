"""One object, as a model finds it or as people labelled it."""

from dataclasses import dataclass

from twoclicks_core.labels import Rectangle
from twoclicks_core.masks import Mask

LEAST_SCORE = 0.01
"""Of the objects that a model gives at all."""


@dataclass(frozen=True, slots=True)
class Found:
    index: int
    """Of its class, from 1. 0 is an object that is only the union of its parts."""
    box: Rectangle
    """In pixels of the image, as is the mask."""
    score: float
    mask: Mask | None = None
    parent: int | None = None
    """For a part, where its object is in the same list."""


@dataclass(frozen=True, slots=True)
class TrueObject:
    """Its fields are those of `Found`."""

    index: int
    box: Rectangle
    mask: Mask | None = None
    parent: int | None = None
    ignored: bool = False
    """Neither a hit nor a miss, and not background either."""
    crowd: bool = False
    """Ignored, and it may hold many objects."""
