"""Predicting many images as a job."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import Field
from sqlalchemy import select
from starlette.datastructures import UploadFile

from twoclicks_core.batch_uploads import BatchUpload
from twoclicks_core.errors import InputError
from twoclicks_core.intake import clean_name
from twoclicks_core.reply_forms import BatchFormat, batch_format
from twoclicks_core.selection import chosen_images
from twoclicks_core.tables import Image, Model
from twoclicks_server.access import guard
from twoclicks_server.deps import (
    BlobsDep,
    CurrentUser,
    DatabaseDep,
    MemberModel,
    WorkersDep,
    require_role,
    role_in,
)
from twoclicks_server.forms import files_after, takes_files
from twoclicks_server.image_records import Selection
from twoclicks_server.routes.jobs import JobOut, queue_job
from twoclicks_server.routes.predictions import THRESHOLD
from twoclicks_server.schemas import Input

router = APIRouter(tags=["prediction"])


class BatchForm(Input):
    format: BatchFormat | None = Field(
        default=None,
        description="Of each image's file, as for one prediction, and by default png. "
        "For objects the default is coco: one results.json for all images.",
    )
    threshold: float | None = Field(default=None, description=THRESHOLD)


class Batch(BatchForm, Selection):
    pass


@guard
def _reviewer_model(model: MemberModel, user: CurrentUser, database: DatabaseDep) -> Model:
    with database.read() as session:
        require_role(role_in(session, user, model.project_id), "reviewer")
    return model


ReviewerModel = Annotated[Model, Depends(_reviewer_model)]


@router.post("/models/{model_id}/batches", status_code=202)
def predict_project(model: ReviewerModel, body: Batch, database: DatabaseDep, workers: WorkersDep) -> JobOut:
    """The job's file is a zip, with the prediction of each of the project's images, and CSV files."""
    body.format = batch_format(model.task, body.format, body.threshold)
    chosen = select(Image.id).where(chosen_images(model.project_id, body.states, body.splits))
    with database.read() as session:
        if session.scalar(chosen.limit(1)) is None:
            raise InputError("No image of the project is chosen. Add some, or choose other states or splits.")
    options = body.model_dump() | {"model_id": model.id}
    return queue_job(database, workers, model.project_id, "predictions", options)


@router.post("/models/{model_id}/batches/files", status_code=202, openapi_extra=takes_files())
def predict_files(
    model: ReviewerModel,
    files: Annotated[list[UploadFile], files_after(ReviewerModel)],
    form: Annotated[BatchForm, Query()],
    database: DatabaseDep,
    blobs: BlobsDep,
    workers: WorkersDep,
) -> JobOut:
    """The same for one zip, or for up to 1,000 images named with their folders. They are not kept."""
    form.format = batch_format(model.task, form.format, form.threshold)
    names = [clean_name(file.filename or "") for file in files]
    if len(names) > 1 and (packed := [name for name in names if name.lower().endswith(".zip")]):
        raise InputError(f"{packed[0]} came with other files. Send one zip, or images alone.")
    [(commonest, times)] = Counter(names).most_common(1)
    if times > 1:
        raise InputError(f"{times} files are named {commonest}. Name them with their folders, or send a zip.")
    upload = BatchUpload.create(blobs, model.project_id)
    try:
        upload.add(zip(names, (file.file for file in files), strict=True))
        # Naming its key keeps the upload until the job has ended.
        options = form.model_dump() | {"model_id": model.id, "upload_id": upload.id, "upload": upload.key}
        return queue_job(database, workers, model.project_id, "predictions", options)
    except BaseException:
        upload.discard()
        raise
