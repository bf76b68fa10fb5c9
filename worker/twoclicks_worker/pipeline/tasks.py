"""Training and loading, whatever the task."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeIs

from pydantic import BaseModel

from twoclicks_core.examples import Example
from twoclicks_core.recipes import OBJECT_TASKS, Recipe
from twoclicks_worker.pipeline import training
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.model import Model, ModelInfo
from twoclicks_worker.pipeline.model_file import open_model
from twoclicks_worker.vision.progress import Progress

# Boundaries bring in Numba, and objects torchvision, whose time and memory a project of masks is spared.
if TYPE_CHECKING:
    from twoclicks_worker.pipeline.boundaries.model import BoundaryModel
    from twoclicks_worker.pipeline.boundaries.training import TrainedBoundaries
    from twoclicks_worker.pipeline.objects.model import ObjectModel
    from twoclicks_worker.pipeline.objects.training import TrainedObjects


class _Task(BaseModel):
    task: str


def train(
    encoders: Encoders,
    examples: Sequence[Example],
    classes: dict[int, str],
    recipe: Recipe,
    progress: Progress,
    seed: int = 0,
    checkpoint: Path | None = None,
) -> training.Trained | TrainedBoundaries | TrainedObjects:
    if recipe.task == "semantic":
        return training.train(encoders, examples, classes, recipe, progress, seed, checkpoint)
    if recipe.task in OBJECT_TASKS:
        from twoclicks_worker.pipeline.objects.training import train_objects

        return train_objects(encoders, examples, classes, recipe, progress, seed)
    from twoclicks_worker.pipeline.boundaries.training import train_boundaries

    return train_boundaries(encoders, examples, classes, recipe, progress, seed)


def finds_objects(model: Model | BoundaryModel | ObjectModel) -> TypeIs[ObjectModel]:
    """Unlike `isinstance`, this needs no import of the class."""
    return model.info.task in OBJECT_TASKS


def load_model(path: Path, device: str) -> Model | BoundaryModel | ObjectModel:
    with open_model(path) as (text, tensors):
        task = _Task.model_validate_json(text).task
        if task == "semantic":
            return Model.build(ModelInfo.model_validate_json(text), tensors, device)
        if task in OBJECT_TASKS:
            from twoclicks_worker.pipeline.objects.model import ObjectInfo, ObjectModel

            return ObjectModel.build(ObjectInfo.model_validate_json(text), tensors, device)
        from twoclicks_worker.pipeline.boundaries.model import BoundaryInfo, BoundaryModel

        return BoundaryModel.build(BoundaryInfo.model_validate_json(text), tensors, device)
