"""A model's masks for a new photo or for one of the project's images."""

import base64
import threading
import uuid
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response, UploadFile

from twoclicks_core.blobs import BlobStore
from twoclicks_core.calls import Workers
from twoclicks_core.errors import InputError
from twoclicks_core.images import upright_size
from twoclicks_core.masks import Rle
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.tables import Model
from twoclicks_server.deps import BlobsDep, DatabaseDep, MemberImage, MemberModel, MemberProject, WorkersDep
from twoclicks_server.routes.models import ModelClass, latest_promotions, model_classes
from twoclicks_server.schemas import Output

router = APIRouter(tags=["prediction"])

TIMEOUT_SECONDS = 120
MAX_WAITING = 64
AT_ONCE = 3

# Each waiting prediction holds a thread, and people who are labelling need the rest.
_places = threading.BoundedSemaphore(MAX_WAITING)
# The rest wait here, so that they neither fill the worker's memory nor get ahead of the editor's masks.
_turns = threading.BoundedSemaphore(AT_ONCE)

Format = Annotated[Literal["json", "png"], Query(description="A PNG holds each pixel's class index.")]


class PredictedMask(Output):
    class_id: int
    name: str
    area: int
    rle: Rle


class Prediction(Output):
    model_id: int
    width: int
    height: int
    classes: list[ModelClass]
    masks: list[PredictedMask]


_JSON_OR_PNG: dict[str, Any] = {
    "response_model": Prediction,
    "responses": {200: {"content": {"image/png": {}}}},
}


@router.post("/models/{model_id}/predict", **_JSON_OR_PNG)
def predict(
    model: MemberModel, file: UploadFile, blobs: BlobsDep, workers: WorkersDep, format: Format = "json"
) -> Prediction | Response:
    """The photo is not kept."""
    return _predict_upload(workers, blobs, model, format, file)


@router.post("/projects/{project_id}/predict", **_JSON_OR_PNG)
def predict_with_promoted(
    project: MemberProject,
    file: UploadFile,
    database: DatabaseDep,
    blobs: BlobsDep,
    workers: WorkersDep,
    task: str = "semantic",
    format: Format = "json",
) -> Prediction | Response:
    """The project's stable URL: whichever model is promoted for the task."""
    with database.read() as session:
        promotions = latest_promotions(session, project.id, choose_recipe(task).task)
        if not promotions:
            raise HTTPException(
                404, f"The project serves no {task} model yet. Promote one on its Models page."
            )
        model = session.get_one(Model, promotions[0].model_id)
    return _predict_upload(workers, blobs, model, format, file)


@router.get("/models/{model_id}/predictions/{image_id}", **_JSON_OR_PNG)
def predict_stored_image(
    model: MemberModel, image: MemberImage, workers: WorkersDep, format: Format = "json"
) -> Prediction | Response:
    if image.project_id != model.project_id:
        raise InputError("The image belongs to another project than the model. Send it as a file instead.")
    return _predict(workers, model, format, image_id=image.id)


def _predict_upload(
    workers: Workers, blobs: BlobStore, model: Model, format: str, file: UploadFile
) -> Prediction | Response:
    upright_size(file.file)  # Refuses a file that is no image without troubling a worker.
    file.file.seek(0)
    key = f"uploads/{uuid.uuid4().hex}"
    blobs.put(key, file.file, durable=False)
    try:
        return _predict(workers, model, format, upload_key=key)
    finally:
        blobs.delete(key)


def _predict(workers: Workers, model: Model, format: str, **source: int | str) -> Prediction | Response:
    if not _places.acquire(blocking=False):
        detail = f"{MAX_WAITING} predictions are waiting already. Send fewer at a time."
        raise HTTPException(429, detail, {"Retry-After": "1"})
    try:
        with _turns:
            reply = workers.call(
                "predict", timeout=TIMEOUT_SECONDS, model_id=model.id, format=format, **source
            )
    finally:
        _places.release()
    if format == "png":
        return Response(
            base64.b64decode(reply["png"]), media_type="image/png", headers={"X-Model-Id": str(model.id)}
        )
    return Prediction(model_id=model.id, classes=model_classes(model), **reply)
