"""A model that was trained elsewhere, where its classes had other ids."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeIs

from twoclicks_core.blobs import BlobStore
from twoclicks_core.errors import InputError
from twoclicks_core.model_files import NOT_A_MODEL, check_model_file
from twoclicks_core.recipes import OBJECT_TASKS, choose_recipe
from twoclicks_worker.pipeline.model import ModelInfo
from twoclicks_worker.pipeline.model_file import encode_model, open_model
from twoclicks_worker.pipeline.tasks import load_model

if TYPE_CHECKING:
    from twoclicks_worker.pipeline.boundaries.model import BoundaryInfo
    from twoclicks_worker.pipeline.objects.model import ObjectInfo


class ForeignModel:
    def __init__(self, path: Path) -> None:
        """Raises InputError, which does not name `path`, unless the model could predict here."""
        check_model_file(path)
        try:
            self.info = info = load_model(path, "cpu").info
        except InputError as error:
            if error.__cause__ is None:
                raise
            raise InputError(NOT_A_MODEL) from error
        with open_model(path) as (_, self._tensors):
            if not all(part.isfinite().all() for part in self._tensors.values() if part.is_floating_point()):
                raise InputError("The model has weights that are not numbers. Train it again.")
        choices = info.model_dump(include={"task", "method", "preset", "dense_crf", "detector"})
        self._recipe = choose_recipe(**choices)
        self.classes = info.classes
        self.parents = info.parents if _of_objects(info) else {}

    def store(self, blobs: BlobStore, key: str, classes: dict[int, str]) -> dict[str, Any]:
        """Writes its file with `classes` in the places of its own, and gives the columns of its row."""
        info, recipe = self.info.model_copy(deep=True), self._recipe
        if _of_objects(info):
            ids = dict(zip(info.classes, classes, strict=True))
            info.classes, info.parents = (
                classes,
                {ids[part]: ids[whole] for part, whole in self.parents.items()},
            )
        elif semantic := info if isinstance(info, ModelInfo) else info.semantic:
            semantic.classes = classes
        blobs.put(key, encode_model(info, self._tensors))
        return {
            "task": recipe.task,
            "method": recipe.method.name,
            "preset": recipe.preset,
            "dense_crf": recipe.dense_crf,
            "detector": recipe.detector,
            "blob_key": key,
            "classes": [{"id": class_id, "name": name} for class_id, name in classes.items()],
        }


def _of_objects(info: ModelInfo | BoundaryInfo | ObjectInfo) -> TypeIs[ObjectInfo]:
    """Unlike `isinstance`, this needs no import of the class."""
    return info.task in OBJECT_TASKS
