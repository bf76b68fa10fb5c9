"""A model's file: downloading it, uploading it, and its ONNX copy."""

from typing import Annotated

from fastapi import APIRouter, Request
from starlette.datastructures import UploadFile

from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UnavailableError
from twoclicks_core.formats.zip_writing import safe_name
from twoclicks_core.model_files import NO_ONNX, check_model_file
from twoclicks_core.tables import Model, Project
from twoclicks_server.deps import AdminModel, AdminProject, BlobsDep, DatabaseDep, WorkersDep
from twoclicks_server.file_responses import Download, download
from twoclicks_server.forms import TAKES_FILE, file_after
from twoclicks_server.received_files import received
from twoclicks_server.routes.jobs import JobOut, queue_job
from twoclicks_server.routes.models import model_number

router = APIRouter(tags=["models"])


@router.get("/models/{model_id}/file", response_class=Download)
def download_model(model: AdminModel, request: Request, database: DatabaseDep, blobs: BlobsDep) -> Download:
    """A safetensors file, for another server or for `twoclicks predict`."""
    if not (reply := download(request, blobs, model.blob_key, _file_name(database, model, ".safetensors"))):
        raise UnavailableError("The model's file is missing from the server. Put it back from a backup.")
    return reply


@router.post("/projects/{project_id}/models", status_code=202, openapi_extra=TAKES_FILE)
def upload_model(
    project: AdminProject,
    file: Annotated[UploadFile, file_after(AdminProject)],
    database: DatabaseDep,
    blobs: BlobsDep,
    workers: WorkersDep,
) -> JobOut:
    """The job's `model_id` is the new model. Its classes are matched by name, and missing ones are added."""
    with received(blobs, file.file) as key:
        with blobs.borrowed(key) as path:
            check_model_file(path)
        return queue_job(database, workers, project.id, "model_upload", {"upload": key})


@router.post("/models/{model_id}/onnx", status_code=202)
def export_onnx(model: AdminModel, database: DatabaseDep, workers: WorkersDep) -> JobOut:
    """The job's file takes RGB pixels and gives class indices. `notes` says what it leaves out."""
    if model.task != "semantic":
        raise InputError(NO_ONNX)
    options = {"model_id": model.id, "name": _file_name(database, model, ".onnx")}
    return queue_job(database, workers, model.project_id, "onnx", options)


def _file_name(database: Database, model: Model, suffix: str) -> str:
    with database.read() as session:
        project = session.get_one(Project, model.project_id)
        return f"{safe_name(project.name)}-model-{model_number(session, model)}{suffix}"
