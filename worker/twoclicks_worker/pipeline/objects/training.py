"""From labelled examples to a model of separate objects."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.recipes import Recipe
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.model_file import encoder_name
from twoclicks_worker.pipeline.objects.lessons import TILE_BUDGET, Sketch, choose_examples, read_lessons
from twoclicks_worker.pipeline.objects.masking import train_masker
from twoclicks_worker.pipeline.objects.model import ObjectInfo, ObjectModel
from twoclicks_worker.pipeline.objects.threshold import USUAL_THRESHOLD, choose_held_out, choose_threshold
from twoclicks_worker.pipeline.phases import FINDING, PREPARING, READING
from twoclicks_worker.pipeline.training import PRESETS, check_teachable
from twoclicks_worker.vision.geometry import PATCH, Scale, scale_box
from twoclicks_worker.vision.networks import TOKEN_WIDTHS
from twoclicks_worker.vision.objects.crops import Lesson
from twoclicks_worker.vision.objects.detector_fitting import DetectorFitting
from twoclicks_worker.vision.objects.network import Detector
from twoclicks_worker.vision.objects.scale import LEEWAY, choose_object_scale, levels
from twoclicks_worker.vision.progress import Progress

STEPS = 200, 400
"""The fewest and the most, before a preset's effort."""
STEPS_AN_OBJECT = 0.6
HELD_UNTIL = 0.75
"""The share of the steps after which the held-out images set the threshold, and join the others."""
CATCHING_UP = 2
"""From then on they are drawn this many times as often."""
_SIDES = re.compile(r"left|(?<!b)right|(?<![a-z])[lr]h?(?![a-z])")


@dataclass(frozen=True)
class TrainedObjects:
    model: ObjectModel
    images: int
    losses: dict[str, list[float]]
    """The loss of every step, by phase."""


def train_objects(
    encoders: Encoders,
    examples: Sequence[Example],
    classes: dict[int, str],
    recipe: Recipe,
    progress: Progress,
    seed: int = 0,
) -> TrainedObjects:
    check_teachable(examples, classes, recipe, progress)
    random, class_ids, network = np.random.default_rng(seed), list(classes), PRESETS[recipe.preset].network
    chosen = choose_examples(examples, recipe.method.kinds, TILE_BUDGET, random)
    sketch_of = partial(Sketch.of, class_ids, recipe.parents)
    sketches = list(progress.map(READING, sketch_of, chosen))
    scale, longest = _measure(sketches)
    depth = max(len([*levels(scale, example.size, longest)]) for example in chosen)
    if depth * len(chosen) > TILE_BUDGET:
        chosen = choose_examples(chosen, recipe.method.kinds, TILE_BUDGET // depth, random)
        sketches = list(progress.map(READING, sketch_of, chosen))
    width, height = scale.working_size(chosen[0].size)
    progress.log(f"Training on {len(chosen)} images, with the first at {width} x {height} pixels.")
    masker, mask_losses = (
        (None, {})
        if recipe.task == "detect"
        else train_masker(encoders, chosen, classes, recipe, scale, network, progress, seed)
    )

    def read(sketch: Sketch) -> list[Lesson]:
        some = partial(
            read_lessons, encoders, network, class_ids, TILE_BUDGET // depth // len(chosen), sketch
        )
        return [lesson for level in levels(scale, sketch.example.size, longest) for lesson in some(level)]

    images = list(progress.map(PREPARING, read, sketches))
    encoders.networks.unload()
    torch.manual_seed(seed)
    detector = Detector(len(classes), TOKEN_WIDTHS[network]).to(encoders.networks.device)
    detector.mirrors.fill_(recipe.task != "parts" and not tells_sides_apart(classes.values()))
    info = {
        "task": recipe.task,
        "method": recipe.method.name,
        "preset": recipe.preset,
        "seed": seed,
        "classes": classes,
        "parents": {part: whole for part, whole in recipe.parents.items() if {part, whole} <= classes.keys()},
        "encoder": encoder_name(network),
        "scale": scale,
        "longest": longest,
        "threshold": USUAL_THRESHOLD,
        "masking": masker and masker.info,
    }
    model = ObjectModel(ObjectInfo.model_validate(info), detector, masker)
    losses = _fit(encoders, model, sketches, images, progress)
    return TrainedObjects(model, len(chosen), mask_losses | {FINDING: losses})


def tells_sides_apart(names: Iterable[str]) -> bool:
    """Whether a mirror image can turn one of these classes into another."""
    names = [name.lower() for name in names]
    # PASCAL-Part has such names as leye and reye.
    return any(_SIDES.search(name) or (name[:1] == "l" and f"r{name[1:]}" in names) for name in names)


def _measure(sketches: Sequence[Sketch]) -> tuple[Scale, float]:
    """The working scale, and how many cells long an object may be at that."""
    objects = [(one, sketch.example.size) for sketch in sketches for one in sketch.wanted]
    if not objects:
        raise InputError("No label shows a single object, as crowds are left out. Draw a box on a few.")
    sizes = [
        (one.index, math.sqrt((one.box[2] - one.box[0]) * (one.box[3] - one.box[1])), max(size))
        for one, size in objects
    ]
    scale = choose_object_scale(sizes)
    boxes = np.array([scale_box(one.box, size, scale.working_size(size)) for one, size in objects])
    return scale, LEEWAY * float((boxes[:, 2:] - boxes[:, :2]).max()) / PATCH


def _fit(
    encoders: Encoders,
    model: ObjectModel,
    sketches: Sequence[Sketch],
    images: Sequence[Sequence[Lesson]],
    progress: Progress,
) -> list[float]:
    """Fits the model's detector, and sets its threshold. Gives each step's loss."""
    random, lessons = np.random.default_rng(model.info.seed), [lesson for some in images for lesson in some]
    objects = sum(len(lesson.boxes) for lesson in lessons)
    steps = PRESETS[model.info.preset].effort * round(np.clip(STEPS_AN_OBJECT * objects, *STEPS))
    held_out = choose_held_out(images, random)
    held = np.array([number in held_out for number, some in enumerate(images) for _ in some])
    fitting = DetectorFitting(model.detector, lessons, steps, random)

    def run() -> Iterator[float]:
        yield from fitting.run(np.where(held, 0, 1), round(HELD_UNTIL * steps))
        model.info.threshold = choose_threshold(encoders, model, [sketches[at] for at in sorted(held_out)])
        yield from fitting.run(np.where(held, CATCHING_UP, 1), steps)

    return list(progress.track(FINDING, run(), steps))
