"""What someone is waiting for: the calls of the interactive queue. Each returns JSON."""

import base64
import threading
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from twoclicks_core import tables
from twoclicks_core.blobs import Blob, image_key, on_disk
from twoclicks_core.errors import UnavailableError
from twoclicks_core.label_store import current_labels
from twoclicks_core.labels import Prompt
from twoclicks_core.masks import Mask, split_indices
from twoclicks_core.reply_forms import Form
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.beliefs import believe
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.outputs import Wanted, class_record
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.predicting import predicted
from twoclicks_worker.pipeline.tasks import load_model
from twoclicks_worker.projects.class_colors import class_colors
from twoclicks_worker.projects.toolkit import example_of, toolkit

if TYPE_CHECKING:
    from twoclicks_worker.pipeline.boundaries.model import BoundaryModel

MODEL_BYTES = 10**9
"""How much of the models used last stays loaded."""
ENCODER_BYTES = 350 * 10**6
"""A fine-tuned model keeps a whole encoder of its own, though its file has only the part that was trained."""
MOST_MODELS = 16


def prompt_masks(context: Context, image_id: int, prompts: list[dict[str, Any]]) -> dict[str, Any]:
    encoders = toolkit(context).encoders("sam-encoder", "sam-decoder")
    masks = encoders.masks(_photo(context, image_id), [Prompt.model_validate(prompt) for prompt in prompts])
    return {"masks": [mask.model_dump() for mask in masks]}


def warm(context: Context, image_id: int) -> dict[str, Any]:
    if toolkit(context).encoders().networks.is_installed("sam-encoder"):
        toolkit(context).encoders().warm(_photo(context, image_id))
    return {}


def predict(
    context: Context,
    model_id: int,
    format: Form,
    threshold: float | None = None,
    class_id: int | None = None,
    image_id: int | None = None,
    upload_key: str = "",
) -> dict[str, Any]:
    model = _stored_model(context, model_id)
    encoders = toolkit(context).encoders(*model.networks)
    wanted = Wanted(
        format, threshold, class_id, class_colors(context, model_id) if format == "overlay" else {}
    )
    with ExitStack() as stack:
        if image_id is None:
            photo = Photo(stack.enter_context(context.blobs.borrowed(upload_key)))
        else:
            photo = _photo(context, image_id)
        with predicted(model, encoders, photo, wanted, keep=image_id is not None) as output:
            content = output.content()
    if isinstance(content, dict):
        return content
    return {format: content if isinstance(content, str) else base64.b64encode(content).decode()}


def marks(context: Context, model_id: int, image_id: int) -> dict[str, Any]:
    from twoclicks_worker.projects.boundary_answers import describe_marks

    model = _stored_model(context, model_id)
    assert not isinstance(model, Model)
    with context.database.read() as session:
        image = session.get_one(tables.Image, image_id)
        example = example_of(context, image, current_labels(session, image))
    needed = *model.networks, *(("sam-encoder", "sam-decoder") if model.semantic or model.info.sam else ())
    return describe_marks(toolkit(context).encoders(*needed), model, example)


def live(context: Context, image_id: int) -> dict[str, Any]:
    encoders = toolkit(context).encoders("dinov2")
    with context.database.read() as session:
        image = session.get_one(tables.Image, image_id)
        labels = current_labels(session, image)
        key = session.get_one(tables.Project, image.project_id).live_key
    if key is None or not (path := context.blobs.file(key)).exists():
        raise UnavailableError("The live model is being fitted again. Try again in a moment.")
    model = Model.load(path, encoders.networks.device)
    belief = believe(encoders, model, _photo(context, image_id), labels)
    return {
        "masks": _class_masks(model, belief.indices),
        "unsure": Mask.from_array(belief.unsure).to_rle().model_dump(),
        "suggestions": [asdict(suggestion) for suggestion in belief.suggestions],
    }


def _stored_model(context: Context, model_id: int) -> Model | BoundaryModel:
    with context.database.read() as session:
        key = session.get_one(tables.Model, model_id).blob_key
    return _load_model(Blob(context.blobs, key), toolkit(context).encoders().networks.device)[0]


# The condition makes calls that come together share one load.
@cached(LRUCache(MODEL_BYTES, getsizeof=lambda entry: entry[1]), condition=threading.Condition())
def _load_model(file: Path | Blob, device: str) -> tuple[Model | BoundaryModel, int]:
    """The model, and the bytes that it counts for."""
    model = load_model(path := on_disk(file), device)
    size = path.stat().st_size + (ENCODER_BYTES if isinstance(model, Model) and model.tuned else 0)
    return model, min(max(size, MODEL_BYTES // MOST_MODELS), MODEL_BYTES)


def _photo(context: Context, image_id: int) -> Photo:
    with context.database.read() as session:
        image = session.get_one(tables.Image, image_id)
    return Photo(Blob(context.blobs, image_key(image.digest)), image.digest, (image.width, image.height))


def _class_masks(model: Model, indices: NDArray[np.uint16]) -> list[dict[str, Any]]:
    return [
        class_record(model.info.classes, index, mask) | {"rle": mask.to_rle().model_dump()}
        for index, mask in split_indices(indices)
    ]
