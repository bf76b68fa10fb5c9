"""The default score threshold, from images that the detector has not seen yet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from twoclicks_core.labels import naming
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.objects.lessons import Sketch
from twoclicks_worker.pipeline.objects.model import ObjectModel
from twoclicks_worker.vision.geometry import PATCH, scale_box, tiles
from twoclicks_worker.vision.objects.crops import Lesson
from twoclicks_worker.vision.objects.records import Found, TrueObject
from twoclicks_worker.vision.objects.scoring import best_threshold

USUAL_THRESHOLD = 0.45
LOWEST_THRESHOLD = 0.1
HIGHEST_THRESHOLD = 0.6
"""Where a common class is easy, a higher one would gain little, and lose the rare classes."""
TRUSTED_OBJECTS = 20
"""With this many held-out objects, their threshold and the usual one count equally."""
HELD_SHARE, MOST_HELD = 7, 40
"""One image in so many is held out, up to so many tiles."""


def choose_held_out(images: Sequence[Sequence[Lesson]], random: np.random.Generator) -> set[int]:
    """The numbers of some that are done. Each class keeps most of its images."""
    shown = [{key for lesson in lessons for key in lesson.classes.tolist()} for lessons in images]
    spare = Counter(
        {key: count // 4 for key, count in Counter(key for keys in shown for key in keys).items()}
    )
    done = [number for number, lessons in enumerate(images) if any(one.known.any() for one in lessons)]
    held, room = set[int](), MOST_HELD
    for number in random.permutation(done).tolist():
        if len(held) < len(done) // HELD_SHARE and room > 0 and all(spare[key] for key in shown[number]):
            held.add(number)
            spare.subtract(shown[number])
            room -= len(images[number])
    return held


def choose_threshold(encoders: Encoders, model: ObjectModel, held: Sequence[Sketch]) -> float:
    """On the scores that users get, as the masks rescale the detector's."""
    # Neither SAM's outlines nor the grouping of parts changes a score.
    masker = model.masker and replace(model.masker, info=model.masker.info.model_copy(update={"sam": False}))
    info = model.info.model_copy(update={"task": "instance" if masker else "detect"})
    plain, compared, room = ObjectModel(info, model.detector, masker), [], MOST_HELD
    for sketch in held:
        if room > 0:
            compared.append(_compare(encoders, plain, sketch))
            room -= len(tiles(info.scale.working_size(sketch.example.size)))
    objects = sum(not one.ignored for _, truth in compared for one in truth)
    if not objects or (best := best_threshold(*zip(*compared, strict=True))) is None:
        return USUAL_THRESHOLD
    mixed = (objects * best + TRUSTED_OBJECTS * USUAL_THRESHOLD) / (objects + TRUSTED_OBJECTS)
    return round(min(mixed, HIGHEST_THRESHOLD), 2)


def _compare(encoders: Encoders, model: ObjectModel, sketch: Sketch) -> tuple[list[Found], list[TrueObject]]:
    """Boxes, and only where the labels are complete."""
    size = sketch.example.size
    columns, rows = (side // PATCH for side in model.info.scale.working_size(size))
    known = sketch.known(list(model.info.classes), (columns, rows))

    def counts(one: Found | TrueObject) -> bool:
        x0, y0, x1, y1 = scale_box(one.box, size, (columns, rows))
        row, column = min(int(y0 + y1) // 2, rows - 1), min(int(x0 + x1) // 2, columns - 1)
        return bool(known[row, column, one.index - 1])

    with naming(sketch.example.name):
        found = model.predict(encoders, photo_of(sketch.example), least=LOWEST_THRESHOLD)
    truth = [replace(one, ignored=not counts(one)) for one in sketch.wanted]
    return [replace(one, mask=None) for one in found if counts(one)], truth
