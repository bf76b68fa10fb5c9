"""The trained models that an interactive worker keeps in memory."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import LRUCache, cached

from twoclicks_core import tables
from twoclicks_core.blobs import Blob, on_disk
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.tasks import load_model
from twoclicks_worker.projects.toolkit import toolkit

if TYPE_CHECKING:
    from twoclicks_worker.pipeline.boundaries.model import BoundaryModel
    from twoclicks_worker.pipeline.objects.model import ObjectModel

MODEL_BYTES = 10**9
"""How much of the models used last stays loaded."""
ENCODER_BYTES = 350 * 10**6
"""A fine-tuned model keeps a whole encoder of its own, though its file has only the part that was trained."""
MOST_MODELS = 16


def stored_model(context: Context, model_id: int) -> Model | BoundaryModel | ObjectModel:
    with context.database.read() as session:
        key = session.get_one(tables.Model, model_id).blob_key
    return _load_model(Blob(context.blobs, key), toolkit(context).encoders().networks.device)[0]


# The condition makes calls that come together share one load.
@cached(LRUCache(MODEL_BYTES, getsizeof=lambda entry: entry[1]), condition=threading.Condition())
def _load_model(file: Path | Blob, device: str) -> tuple[Model | BoundaryModel | ObjectModel, int]:
    """The model, and the bytes that it counts for."""
    model = load_model(path := on_disk(file), device)
    size = path.stat().st_size + (ENCODER_BYTES if isinstance(model, Model) and model.tuned else 0)
    return model, min(max(size, MODEL_BYTES // MOST_MODELS), MODEL_BYTES)
