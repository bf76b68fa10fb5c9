"""What someone is waiting for: the calls of the interactive queue. Each returns JSON."""

import base64
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twoclicks_core import tables
from twoclicks_core.blobs import image_key
from twoclicks_core.formats.index_png import encode_indices
from twoclicks_core.label_store import current_labels
from twoclicks_core.labels import Prompt
from twoclicks_core.masks import Mask
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.beliefs import believe
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.projects.live_model import live_key
from twoclicks_worker.projects.toolkit import toolkit

_load_model = lru_cache(maxsize=16)(Model.load)


def prompt_masks(context: Context, image_id: int, prompts: list[dict[str, Any]]) -> dict[str, Any]:
    encoders = toolkit(context).encoders("sam-encoder", "sam-decoder")
    masks = encoders.masks(_photo(context, image_id), [Prompt.model_validate(prompt) for prompt in prompts])
    return {"masks": [mask.model_dump() for mask in masks]}


def warm(context: Context, image_id: int) -> dict[str, Any]:
    if toolkit(context).encoders().networks.is_installed("sam-encoder"):
        toolkit(context).encoders().warm(_photo(context, image_id))
    return {}


def predict(
    context: Context, model_id: int, format: str, image_id: int | None = None, upload_key: str = ""
) -> dict[str, Any]:
    encoders = toolkit(context).encoders("dinov2")
    with context.database.read() as session:
        path = context.blobs.path(session.get_one(tables.Model, model_id).blob_key)
    model = _load_model(path, encoders.networks.device)
    photo = Photo(context.blobs.path(upload_key)) if image_id is None else _photo(context, image_id)
    indices = model.predict(encoders, photo, keep=image_id is not None)
    if format == "png":
        return {"png": base64.b64encode(encode_indices(indices, len(model.info.classes))).decode()}
    return {"width": photo.size[0], "height": photo.size[1], "masks": _class_masks(model, indices)}


def live(context: Context, image_id: int) -> dict[str, Any]:
    encoders = toolkit(context).encoders("dinov2")
    with context.database.read() as session:
        image = session.get_one(tables.Image, image_id)
        labels = current_labels(session, image)
    model = Model.load(context.blobs.path(live_key(image.project_id)), encoders.networks.device)
    belief = believe(encoders, model, _photo(context, image_id), labels)
    return {
        "masks": _class_masks(model, belief.indices),
        "unsure": Mask.from_array(belief.unsure).to_rle().model_dump(),
        "suggestions": [asdict(suggestion) for suggestion in belief.suggestions],
    }


def _photo(context: Context, image_id: int) -> Photo:
    with context.database.read() as session:
        image = session.get_one(tables.Image, image_id)
    return Photo(context.blobs.path(image_key(image.digest)), image.digest, (image.width, image.height))


def _class_masks(model: Model, indices: NDArray[np.uint16]) -> list[dict[str, Any]]:
    masks = []
    for index, (class_id, name) in enumerate(model.info.classes.items(), 1):
        pixels = indices == index
        if area := int(np.count_nonzero(pixels)):
            rle = Mask.from_array(pixels).to_rle().model_dump()
            masks.append({"class_id": class_id, "name": name, "area": area, "rle": rle})
    return masks
