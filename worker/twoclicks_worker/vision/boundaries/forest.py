"""The structured edge forest of Dollar and Zitnick: 32 x 32 pixels predict the segments of their middle."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_worker.vision.boundaries.forest_channels import (
    CELLS,
    FEATURES,
    MARGIN,
    blur,
    compute_channels,
    flat_offsets,
    padded_colours,
)
from twoclicks_worker.vision.boundaries.forest_growing import DEEPEST, Tree, grow_tree
from twoclicks_worker.vision.boundaries.forest_samples import Source, draw_samples
from twoclicks_worker.vision.boundaries.forest_segments import AREA, segment
from twoclicks_worker.vision.boundaries.forest_voting import OVERLAP, add_votes, find_leaves
from twoclicks_worker.vision.boundaries.marks import POSITIVE, Marks
from twoclicks_worker.vision.threads import thread_limit


@dataclass(frozen=True)
class Effort:
    trees: int
    samples: int
    """Patches for each tree."""
    features: int
    """Features for each tree."""
    voters: int
    """Trees asked about each patch."""
    scales: tuple[float, ...]


EFFORTS = {1: Effort(8, 400_000, 384, 2, (1,)), 2: Effort(16, 800_000, 320, 2, (0.5, 1, 2))}
THREADS = 2
SHARD_BYTES = 250_000_000
"""The channels held at once. More images are dealt into shards, each with trees of its own."""
TILE, TILE_MARGIN = 768, 96
"""Larger images are predicted in parts. The margin is as far as a pixel's influence reaches at half scale."""
GAIN = 5.0
"""Patches seldom agree to the pixel, so even a plain edge has well under all of the votes."""
LAYOUT: dict[str, tuple[type[np.generic], tuple[int, ...]]] = {
    "roots": (np.int32, ()),
    "features": (np.uint16, ()),
    "thresholds": (np.uint8, ()),
    "links": (np.int32, ()),
    "lines": (np.uint8, (AREA // 8,)),
    "voters": (np.int32, ()),
    "scales": (np.float32, ()),
}
"""Each array's type, and its shape after the first axis.

The trees' nodes follow one another, as in `Tree`, with `features` as rows of FEATURES. They share `lines`,
whose row 0 is blank. `voters` holds one number.
"""

Example = tuple[NDArray[np.uint8], list[Marks]]
"""An image, with everybody's marks on it."""


class Forest:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Raises ValueError unless `arrays` are a forest as in LAYOUT."""
        _check_layout(arrays)
        # Copies, so that what was checked is what the kernels read.
        self._arrays = {name: np.array(arrays[name], order="C") for name in LAYOUT}
        _check_contents(self._arrays)
        self._segments = segment(self._arrays["lines"])

    @classmethod
    def fit(
        cls,
        images: Sequence[NDArray[np.uint8]],
        marks: Sequence[Marks],
        effort: int,
        random: np.random.Generator,
        report: Callable[[float, float], None],
    ) -> Self:
        """Learns from RGB `images` (h, w, 3) and their `marks` (h, w), with an `effort` of 1 or 2.

        Several people's marks repeat the same image object. `report(done, total)` may raise to cancel.
        """
        plan = EFFORTS[effort]
        shards = _deal(_gather(images, marks), plan.trees // THREADS, random)
        # Each tree has a generator of its own, so the threads' timing changes nothing.
        generators = [np.random.default_rng(seed) for seed in random.integers(2**63, size=plan.trees)]
        trees: list[Tree] = []
        report(0, plan.trees)
        with ThreadPoolExecutor(min(THREADS, thread_limit() or THREADS)) as pool:
            for index, shard in enumerate(shards):
                sources = []
                for source in pool.map(lambda example: Source.of(*example), shard, buffersize=THREADS):
                    sources.append(source)
                    report(len(trees), plan.trees)
                own = generators[index :: len(shards)]
                for tree in pool.map(partial(_fit_tree, sources, plan), own, buffersize=THREADS):
                    trees.append(tree)
                    report(len(trees), plan.trees)
        return cls(_join(trees, plan))

    def predict(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """From RGB (h, w, 3), the boundaries' strength (h, w) in 0..1, not thinned."""
        height, width = pixels.shape[:2]
        strength = np.empty((height, width), np.float32)
        for top, left in itertools.product(range(0, height, TILE), range(0, width, TILE)):
            y, x = min(top, TILE_MARGIN), min(left, TILE_MARGIN)
            tile = pixels[top - y : top + TILE + TILE_MARGIN, left - x : left + TILE + TILE_MARGIN]
            shares = np.mean([self._vote_at(tile, float(scale)) for scale in self._arrays["scales"]], axis=0)
            # Clipping would leave plateaus, with no ridge for thinning to find.
            strength[top : top + TILE, left : left + TILE] = np.tanh(
                GAIN * shares[y : y + TILE, x : x + TILE]
            )
        return strength

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._arrays.items()}

    def _vote_at(self, pixels: NDArray[np.uint8], scale: float) -> NDArray[np.float32]:
        """`_vote` on the image enlarged by `scale`, brought back to (h, w)."""
        if scale == 1:
            return self._vote(pixels)
        height, width = pixels.shape[:2]
        size = math.ceil(width * scale), math.ceil(height * scale)
        resized = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
        shares = self._vote(np.asarray(resized, np.uint8))
        # A line's pixel stands for its own right and lower sides, so those are what the scales align.
        across, down = size[0] / width, size[1] / height
        matrix = np.array([[across, 0, across - 1], [0, down, down - 1]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        if scale > 1:
            # Sampling must not step over a line.
            shares = blur(shares, 1)
        back = cv2.warpAffine(shares, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(back, np.float32)

    def _vote(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """(h, w): the share of the patches over each pixel that put a boundary there."""
        colours = padded_colours(pixels)
        channels = compute_channels(colours)
        voters = int(self._arrays["voters"][0])
        leaves = np.zeros((voters, channels.shape[0] - CELLS + 1, channels.shape[1] - CELLS + 1), np.int32)
        roots, features, thresholds, links = (
            self._arrays[name] for name in ("roots", "features", "thresholds", "links")
        )
        find_leaves(channels, flat_offsets(FEATURES, channels), roots, features, thresholds, links, leaves)
        votes = np.zeros(colours.shape[:2], np.float32)
        add_votes(leaves, self._segments, colours, votes)
        shares = blur(votes / (voters * OVERLAP), 1)
        return shares[MARGIN : MARGIN + pixels.shape[0], MARGIN : MARGIN + pixels.shape[1]]


def _gather(images: Sequence[NDArray[np.uint8]], marks: Sequence[Marks]) -> list[Example]:
    examples: dict[int, Example] = {}
    for pixels, layer in zip(images, marks, strict=True):
        if pixels.shape != (*layer.shape, 3):
            raise ValueError(f"Marks of shape {layer.shape} do not fit an image of shape {pixels.shape}.")
        examples.setdefault(id(pixels), (pixels, []))[1].append(layer)
    return list(examples.values())


def _deal(examples: Sequence[Example], most: int, random: np.random.Generator) -> list[list[Example]]:
    """Up to `most` shards, each with boundaries and cut off at SHARD_BYTES."""
    marked: list[Example] = []
    empty: list[Example] = []
    for index in random.permutation(len(examples)):
        example = examples[index]
        (marked if any((layer == POSITIVE).any() for layer in example[1]) else empty).append(example)
    if not marked:
        raise ValueError("No image has a boundary to learn from.")
    needed = sum(Source.size(*example) for example in examples) / SHARD_BYTES
    # A power of two, so that the shards get equally many trees.
    count = min(2 ** math.ceil(math.log2(max(needed, 1))), most)
    shards = []
    for index in range(count):
        shard = marked[index % len(marked) :: count] + empty[index::count]
        sizes = np.cumsum([Source.size(*example) for example in shard])
        shards.append(shard[: np.searchsorted(sizes, SHARD_BYTES) + 1])
    return shards


def _fit_tree(sources: Sequence[Source], plan: Effort, random: np.random.Generator) -> Tree:
    """Its `features` are rows of FEATURES."""
    features = random.choice(len(FEATURES), plan.features, replace=False)
    tree = grow_tree(draw_samples(sources, plan.samples, FEATURES[features], random), random)
    return replace(tree, features=features[tree.features])


def _join(trees: Sequence[Tree], plan: Effort) -> dict[str, np.ndarray]:
    sizes = [len(tree.links) for tree in trees]
    roots = np.cumsum(sizes) - sizes
    links = np.concatenate([tree.links for tree in trees])
    leaves = links < 0
    links += np.repeat(roots, sizes)
    # Leaves with the same lines share them, and sorting puts the blank patch first.
    every = np.concatenate([np.zeros((1, AREA // 8), np.uint8), *(tree.lines for tree in trees)])
    lines, rows = np.unique(every.view(f"V{AREA // 8}").ravel(), return_inverse=True)
    links[leaves] = ~rows[1:]
    arrays = {
        "roots": roots,
        "features": np.concatenate([tree.features for tree in trees]),
        "thresholds": np.concatenate([tree.thresholds for tree in trees]),
        "links": links,
        "lines": lines.view(np.uint8).reshape(len(lines), -1),
        "voters": np.array([plan.voters]),
        "scales": np.array(plan.scales),
    }
    return {name: array.astype(LAYOUT[name][0]) for name, array in arrays.items()}


def _check_layout(arrays: Mapping[str, np.ndarray]) -> None:
    for name, (dtype, tail) in LAYOUT.items():
        array = arrays.get(name)
        if (
            array is None
            or array.dtype != dtype
            or not array.ndim
            or not array.size
            or array.shape[1:] != tail
        ):
            raise ValueError(f"The forest's {name} are missing, or have the wrong type or shape.")


def _check_contents(arrays: Mapping[str, np.ndarray]) -> None:
    """The kernels check no bounds, so this does it for them."""
    roots, links, voters, scales = (arrays[name] for name in ("roots", "links", "voters", "scales"))
    nodes = len(links)
    sound = {
        "roots": roots.min() >= 0 and roots.max() < nodes and len(roots) <= 256,
        "features": len(arrays["features"]) == nodes and arrays["features"].max() < len(FEATURES),
        "thresholds": len(arrays["thresholds"]) == nodes,
        "links": links.max() < nodes - 1 and ~links.min() < len(arrays["lines"]),
        "lines": not arrays["lines"][0].any(),
        "voters": len(voters) == 1 and 1 <= voters[0] <= len(roots),
        "scales": len(scales) <= 8 and ((scales >= 0.25) & (scales <= 2)).all(),
    }
    for name, fine in sound.items():
        if not fine:
            raise ValueError(f"The forest's {name} are out of range.")
    reached = roots
    for _ in range(DEEPEST + 1):
        children = links[reached]
        children = np.unique(children[children >= 0])
        reached = np.concatenate([children, children + 1])
    if len(reached):
        raise ValueError("The forest's links do not all lead to leaves.")
