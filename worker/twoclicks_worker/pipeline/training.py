"""From labelled examples to a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.labels import naming
from twoclicks_core.recipes import Method, Recipe
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import gather_evidence, photo_of, scale_for
from twoclicks_worker.pipeline.model import Model, ModelInfo
from twoclicks_worker.vision.evidence import Evidence
from twoclicks_worker.vision.fitting import fit_classifier, fit_refiner
from twoclicks_worker.vision.geometry import Scale, Window, tiles
from twoclicks_worker.vision.head import Head
from twoclicks_worker.vision.progress import Progress
from twoclicks_worker.vision.samples import Tile, TokenSamples

PREPARING, CLASSIFYING, REFINING = "Preparing images", "Learning classes", "Learning outlines"

TOKEN_BUDGET = 360_000
REFINER_TILES = 200
ENCODED_TILES = 2000
"""With more tiles than this in all, only each image's most telling ones are encoded."""


@dataclass(frozen=True)
class Trained:
    model: Model
    images: int
    losses: dict[str, list[float]]
    """The loss of every step, by phase."""


def train(
    encoders: Encoders,
    examples: Sequence[Example],
    classes: dict[int, str],
    recipe: Recipe,
    progress: Progress,
    seed: int = 0,
) -> Trained:
    located, tagged = _usable(examples, recipe.method)
    examples = located + tagged
    class_ids = list(classes)
    scale = scale_for(located, class_ids)
    width, height = scale.working_size(examples[0].size)
    progress.log(f"Training on {len(examples)} images, with the first at {width} x {height} pixels.")

    random = np.random.default_rng(seed)
    tiles_each = max(4, ENCODED_TILES // len(examples))
    total_tiles = sum(min(tiles_each, len(tiles(scale.working_size(e.size)))) for e in examples)
    with_pixels = set(random.permutation(len(located))[: -(-len(examples) * REFINER_TILES // total_tiles)])

    def read(index: int) -> list[Tile]:
        example = examples[index]
        with naming(example.name):
            return read_tiles(
                encoders, example, recipe.method, class_ids, scale, tiles_each, index in with_pixels
            )

    parts, refiner_tiles = [], []
    for image_tiles in progress.map(PREPARING, read, range(len(examples))):
        parts += [TokenSamples.draw(tile, TOKEN_BUDGET / total_tiles, random) for tile in image_tiles]
        refiner_tiles += [tile for tile in image_tiles if tile.pixels is not None]
    encoders.networks.unload()
    check_teachable(parts)
    samples = TokenSamples.join(parts)
    del parts
    for name, amount in zip(classes.values(), samples.known.sum(0)[1:], strict=True):
        if not amount:
            progress.log(f"Nothing is labelled {name}, so the model will not find it.")

    head = new_head(len(classes), seed, encoders.networks.device)
    steps = int(np.clip(len(samples.tokens) // 300, 200, 1200))
    fitting = fit_classifier(head.classifier, samples, steps, random)
    losses = {CLASSIFYING: list(progress.track(CLASSIFYING, fitting, steps))}
    del samples, fitting
    # Strokes keep away from outlines, so they cannot teach where an outline lies.
    if refiner_tiles and any(e.labels.boxes or e.labels.masks or e.mask_map for e in examples):
        steps = int(np.clip(20 * len(refiner_tiles), 150, 500))
        losses[REFINING] = list(
            progress.track(REFINING, fit_refiner(head, refiner_tiles, steps, random), steps)
        )
    info = ModelInfo(
        task=recipe.task,
        method=recipe.method.name,
        preset=recipe.preset,
        seed=seed,
        classes=classes,
        scale=scale,
    )
    return Trained(Model(info, head), len(examples), losses)


def _usable(examples: Sequence[Example], method: Method) -> tuple[list[Example], list[Example]]:
    """Those that give pixels a class, and at most as many that only rule classes out by complete tags."""
    usable = [kept for example in examples if (kept := example.only(method.kinds))]
    located = [example for example in usable if example.locates]
    if not located:
        kinds = " or ".join(kind for kind in method.kinds if kind != "tags")
        raise InputError(
            f"No image has {kinds}, which the method {method.name} learns from. Draw some first."
        )
    tagged = [example for example in usable if not example.locates and example.labels.done]
    return located, tagged[:: 1 + (len(tagged) - 1) // len(located) or 1]


def new_head(classes: int, seed: int, device: str) -> Head:
    torch.manual_seed(seed)
    return Head(classes + 1, 384).to(device)


def read_tiles(
    encoders: Encoders,
    example: Example,
    method: Method,
    class_ids: Sequence[int],
    scale: Scale,
    most: int,
    with_pixels: bool = False,
) -> list[Tile]:
    """Up to `most` tiles of the example, of those that its labels say something about."""
    photo, size = photo_of(example), scale.working_size(example.size)
    evidence = gather_evidence(encoders, photo, example, method, class_ids, size)
    windows = _telling_windows(evidence, tiles(size), most)
    tokens = encoders.tokens(photo, size, windows)
    pixels = photo.pixels(size) if with_pixels else None
    return [
        Tile(
            tile_tokens,
            Evidence(evidence.states[y0:y1, x0:x1].copy(), evidence.allowed),
            None if pixels is None else pixels[y0:y1, x0:x1].copy(),
        )
        for tile_tokens, (x0, y0, x1, y1) in zip(tokens, windows, strict=True)
    ]


def check_teachable(parts: Sequence[TokenSamples]) -> None:
    """Raises InputError, saying what to add, unless the labels show both objects and what is around them."""
    if not any(part.known[:, 1:].any() for part in parts):
        raise InputError("No label shows where an object is. Draw a box or a stroke on a few objects.")
    if not any(part.known[:, 0].any() or (part.allowed[:, 0] & (part.partial > 0)).any() for part in parts):
        raise InputError(
            "No label shows what the background looks like. "
            "Draw a background stroke, or mark an image with boxes as done."
        )


def _telling_windows(evidence: Evidence, windows: list[Window], most: int) -> list[Window]:
    classes = evidence.allowed.shape[1]
    counts = np.stack(
        [
            np.bincount(evidence.states[y0:y1, x0:x1].ravel(), minlength=len(evidence.allowed))
            for x0, y0, x1, y1 in windows
        ]
    )
    informative = counts @ ~evidence.allowed.all(1) > 0
    # Each class, the background too, shares one vote among the windows that hold it.
    votes = (counts[:, :classes] / counts[:, :classes].sum(0).clip(1)).sum(1)
    order = [index for index in np.argsort(-votes, kind="stable") if informative[index]]
    # The last places go to windows spread over the rest, so that plain background is seen too.
    best, rest = order[: most - most // 4], order[most - most // 4 :]
    spread = rest[:: -max(1, len(rest) // max(1, most // 4))][: most // 4]
    return [windows[index] for index in sorted(best + spread)]
