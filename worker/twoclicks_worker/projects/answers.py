"""What someone is waiting for: the calls of the interactive queue. Each returns JSON."""

import base64
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twoclicks_core import tables
from twoclicks_core.blobs import Blob, image_key
from twoclicks_core.errors import UnavailableError
from twoclicks_core.label_store import current_labels
from twoclicks_core.labels import Prompt
from twoclicks_core.masks import Mask, split_indices
from twoclicks_core.reply_forms import Form
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.beliefs import Suggestion, believe
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.outputs import Wanted, class_record
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.predicting import predicted
from twoclicks_worker.pipeline.tasks import finds_objects
from twoclicks_worker.projects.class_colors import class_colors
from twoclicks_worker.projects.loaded_models import stored_model
from twoclicks_worker.projects.toolkit import example_of, toolkit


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
    model = stored_model(context, model_id)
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

    model = stored_model(context, model_id)
    assert not isinstance(model, Model)
    assert not finds_objects(model)
    with context.database.read() as session:
        image = session.get_one(tables.Image, image_id)
        example = example_of(context, image, current_labels(session, image))
    needed = *model.networks, *(("sam-encoder", "sam-decoder") if model.semantic or model.info.sam else ())
    return describe_marks(toolkit(context).encoders(*needed), model, example)


def live(context: Context, image_id: int, detector_id: int | None = None) -> dict[str, Any]:
    """The suggestions are those of the model `detector_id`, if it is given."""
    encoders, search = toolkit(context).encoders("dinov2"), None
    with context.database.read() as session:
        image = session.get_one(tables.Image, image_id)
        labels = current_labels(session, image)
        key = session.get_one(tables.Project, image.project_id).live_key
    if detector_id is not None and not labels.classes_done:
        from twoclicks_worker.projects.suggestions import Search

        search = Search(context, detector_id, _photo(context, image_id))
    reply: dict[str, Any] = {}
    suggestions: list[Suggestion] | None = []
    if key is not None or detector_id is None:
        if key is None or not (path := context.blobs.file(key)).exists():
            raise UnavailableError("The live model is being fitted again. Try again in a moment.")
        model = Model.load(path, encoders.networks.device)
        belief = believe(encoders, model, _photo(context, image_id), labels)
        unsure, suggestions = Mask.from_array(belief.unsure).to_rle(), belief.suggestions
        reply = {"masks": _class_masks(model, belief.indices), "unsure": unsure.model_dump()}
    if search:
        suggestions = search.suggestions(labels, suggestions or [])
    return reply | {"suggestions": [*map(asdict, suggestions or [])], "detecting": suggestions is None}


def _photo(context: Context, image_id: int) -> Photo:
    with context.database.read() as session:
        image = session.get_one(tables.Image, image_id)
    return Photo(Blob(context.blobs, image_key(image.digest)), image.digest, (image.width, image.height))


def _class_masks(model: Model, indices: NDArray[np.uint16]) -> list[dict[str, Any]]:
    return [
        class_record(model.info.classes, index, mask) | {"rle": mask.to_rle().model_dump()}
        for index, mask in split_indices(indices)
    ]
