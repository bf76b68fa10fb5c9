"""The bounded draws from a project's evidence that heads train on, so that memory does not grow with it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from twoclicks_worker.vision.evidence import Evidence
from twoclicks_worker.vision.geometry import PATCH


@dataclass(frozen=True)
class Tile:
    """One window of an image at its working size."""

    tokens: NDArray[np.float16]
    """(cells, width), row by row"""
    evidence: Evidence
    pixels: NDArray[np.uint8] | None = None
    """RGB (h, w, 3), for the tiles that the refiner trains on."""


def count_by_cell(evidence: Evidence) -> NDArray[np.float32]:
    """(cells, states): how many of a cell's pixels are in each state, but for states that say nothing."""
    rows, columns = np.floor_divide(evidence.states.shape, PATCH)
    states = len(evidence.allowed)
    first = states * np.arange(rows * columns).reshape(rows, 1, columns, 1)
    places = evidence.states.reshape(rows, PATCH, columns, PATCH) + first
    counts = np.bincount(places.ravel(), minlength=rows * columns * states).reshape(-1, states)
    return (counts * ~evidence.allowed.all(1)).astype(np.float32)


@dataclass(frozen=True)
class TokenSamples:
    """A row for each token. `known`, `partial` and `allowed` are as `evidence_loss` takes them."""

    tokens: NDArray[np.float16]
    known: NDArray[np.float32]
    partial: NDArray[np.float32]
    allowed: NDArray[np.bool_]
    weights: NDArray[np.float32]

    @classmethod
    def draw(cls, tile: Tile, quota: float, random: np.random.Generator) -> Self:
        """About `quota` of the tile's tokens at most, favouring small regions."""
        counts = count_by_cell(tile.evidence)
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        weights = shares @ (shares.sum(0) + 4) ** -0.3
        # Small regions are kept for certain where possible; the weights make up for who was left out.
        rarity = shares @ (1 / (shares.sum(0) + 1))
        chances = (weights > 0).astype(np.float32)
        if chances.sum() > quota:
            chances = (quota * rarity / rarity.sum()).clip(max=1)
        kept = random.random(len(chances)) < chances
        classes = tile.evidence.allowed.shape[1]
        known, unsure = shares[kept, :classes], shares[kept, classes:]
        allowed = tile.evidence.allowed[classes + unsure.argmax(1)]
        return cls(tile.tokens[kept], known, unsure.max(1), allowed, weights[kept] / chances[kept])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))
