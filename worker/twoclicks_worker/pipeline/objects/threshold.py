"""The default score threshold, from images that the detector has not seen yet."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from twoclicks_worker.vision.objects.boxes import centres
from twoclicks_worker.vision.objects.crops import Lesson
from twoclicks_worker.vision.objects.decoding import find_boxes
from twoclicks_worker.vision.objects.network import Detector
from twoclicks_worker.vision.objects.records import Found, TrueObject
from twoclicks_worker.vision.objects.scoring import best_threshold

USUAL_THRESHOLD = 0.45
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


def choose_threshold(detector: Detector, held: Sequence[Lesson]) -> float:
    compared = [_compare(detector, lesson) for lesson in held]
    objects = sum(not one.ignored for _, truth in compared for one in truth)
    if not objects or (best := best_threshold(*zip(*compared, strict=True))) is None:
        return USUAL_THRESHOLD
    mixed = (objects * best + TRUSTED_OBJECTS * USUAL_THRESHOLD) / (objects + TRUSTED_OBJECTS)
    return round(min(mixed, HIGHEST_THRESHOLD), 2)


def _compare(detector: Detector, lesson: Lesson) -> tuple[list[Found], list[TrueObject]]:
    """In cells, and only where the labels are complete."""
    last = np.array(lesson.known.shape[1::-1]) - 1

    def known(points: np.ndarray, classes: np.ndarray) -> np.ndarray:
        columns, rows = points.astype(int).clip(0, last).T
        return np.asarray(lesson.known[rows, columns, classes])

    found = find_boxes(detector, lesson.tokens.numpy(), lesson.detail)
    counted = known(centres(found.boxes).numpy(), found.classes.numpy())
    boxes = lesson.boxes.clip(0, np.tile(last + 1, 2))
    ignored = ~known((boxes[:, :2] + boxes[:, 2:]) / 2, lesson.classes)
    rows = zip(lesson.classes.tolist(), boxes.tolist(), ignored.tolist(), strict=True)
    truth = [TrueObject(key + 1, tuple(box), ignored=unsure) for key, box, unsure in rows]
    return [one for one, counts in zip(found.to_found(), counted, strict=True) if counts], truth
