"""Scores a trained model on the images that were held out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from twoclicks_core.examples import Example
from twoclicks_core.labels import CLASS_KINDS
from twoclicks_core.teachability import classes_with_objects
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.scoring import Scoreboard
from twoclicks_worker.pipeline.tasks import finds_objects
from twoclicks_worker.projects.job_progress import SCORING
from twoclicks_worker.vision.progress import Progress

if TYPE_CHECKING:
    from twoclicks_worker.pipeline.boundaries.model import BoundaryModel
    from twoclicks_worker.pipeline.objects.model import ObjectModel

SCORED_SIDE = 1024
"""Boundaries are scored at no longer a side. The tolerance is a share of the diagonal, so little changes."""


def score_model(
    encoders: Encoders,
    model: Model | BoundaryModel | ObjectModel,
    held: Mapping[int, Example],
    progress: Progress,
) -> list[dict[str, Any]]:
    """`held` is by image id."""
    if isinstance(model, Model):
        return _score_masks(encoders, model, held, progress)
    if finds_objects(model):
        return _score_objects(encoders, model, held, progress)
    from twoclicks_worker.pipeline.boundaries.scoring import BoundaryScoreboard

    scoreboard = BoundaryScoreboard(model.info.task, list(model.info.classes))
    for image_id, example in progress.track(SCORING, held.items(), len(held)):
        zoom = min(1, SCORED_SIDE / max(example.size))
        width, height = (max(1, round(zoom * side)) for side in example.size)
        lines = model.predict(encoders, photo_of(example), size=(width, height))
        scoreboard.add(
            image_id, example, lines.picture(), {key: lines.picture(key) for key in lines.by_class}
        )
    scores = scoreboard.to_json()
    if scores or model.semantic is None:
        return scores
    # Weak labels cannot score outlines, but they can score the objects that the outlines are of.
    return [
        score | {"measured_against": f"For the objects that the model detects. {score['measured_against']}"}
        for score in _score_masks(encoders, model.semantic, held, progress)
    ]


def _score_masks(
    encoders: Encoders, model: Model, held: Mapping[int, Example], progress: Progress
) -> list[dict[str, Any]]:
    scoreboard = Scoreboard(list(model.info.classes))
    for image_id, whole in progress.track(SCORING, held.items(), len(held)):
        if example := whole.only(CLASS_KINDS):
            size = model.info.scale.working_size(example.size)
            scoreboard.add(image_id, example, model.predict(encoders, photo_of(example), size=size))
    return scoreboard.to_json()


def _score_objects(
    encoders: Encoders, model: ObjectModel, held: Mapping[int, Example], progress: Progress
) -> list[dict[str, Any]]:
    from twoclicks_worker.pipeline.objects.score_records import score_records
    from twoclicks_worker.pipeline.objects.scoring import ObjectScoreboard

    info = model.info
    drawn = {*model.taught, *classes_with_objects(held.values(), info.classes)} if info.parents else ()
    scoreboard = ObjectScoreboard(info.task, info.classes, info.parents, info.threshold, drawn=drawn)
    for image_id, example in progress.track(SCORING, held.items(), len(held)):
        if not example.is_open:
            scoreboard.add(image_id, example, model.predict(encoders, photo_of(example)))
    return score_records(scoreboard)
