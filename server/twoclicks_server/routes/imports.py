"""Bringing a data set into a project: its files are uploaded, previewed, and then imported."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Path
from pydantic import Field
from sqlalchemy import select
from starlette.datastructures import UploadFile

from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.label_store import project_classes
from twoclicks_core.staged_uploads import StagedUpload
from twoclicks_core.tables import UNFINISHED, Job
from twoclicks_server.deps import BlobsDep, CurrentUser, DatabaseDep, ReviewerProject, WorkersDep
from twoclicks_server.forms import ReviewerForm, files_in, takes_files
from twoclicks_server.routes.exports import Export, ReadFormat, check_export
from twoclicks_server.routes.jobs import JobOut, queue_job
from twoclicks_server.schemas import Id, Input, Output

router = APIRouter(prefix="/projects/{project_id}/imports", tags=["data sets"])


class ImportOut(Output):
    id: str
    expires_at: datetime = Field(description="Each use puts this off.")


class Preview(Input):
    format: ReadFormat | None = Field(default=None, description="Needed only where two formats fit.")


class PseudoLabelExport(Export):
    source: Literal["labels", "pseudo_labels", "predictions"] = "pseudo_labels"


class Run(Preview):
    format: ReadFormat | None = Field(
        default=None, description="Needed where two formats fit, and to take folders' names as tags."
    )
    classes: dict[str, Id | Literal["new", "skip"]] = Field(
        default={},
        description="By the data set's names. Others go to the class of that name, which is made if need be.",
    )
    existing: Literal["keep", "replace"] = Field(
        default="keep", description="For an image whose labels or split differ from the data set's."
    )
    export: PseudoLabelExport | None = Field(
        default=None,
        description="An export to start afterwards, by default of new pseudo-labels. "
        "The result's `export_job_id` is its job.",
    )


def _find_upload(
    project: ReviewerProject, import_id: Annotated[str, Path(pattern="^[0-9a-f]{1,16}$")], blobs: BlobsDep
) -> StagedUpload:
    upload = StagedUpload(blobs, project.id, import_id)
    if not upload.touch():
        raise _gone(upload)
    return upload


def _gone(upload: StagedUpload) -> HTTPException:
    return HTTPException(404, f"There is no upload {upload.id}, or it has expired. Upload the files again.")


async def _read_files(form: ReviewerForm) -> list[UploadFile]:
    if form.keys() - {"files"}:
        raise InputError("Send only files, each as `files` (in curl, -F files=@PATH).")
    return files_in(form) if form else []


Upload = Annotated[StagedUpload, Depends(_find_upload)]
Files = Annotated[list[UploadFile], Depends(_read_files)]


@router.get("")
def list_imports(project: ReviewerProject, blobs: BlobsDep) -> list[ImportOut]:
    """The uploads that are kept, the one used last first."""
    records = []
    for upload in StagedUpload.of_project(blobs, project.id):
        if expires_at := upload.expires_at:
            records.append(ImportOut(id=upload.id, expires_at=expires_at))
    return sorted(records, key=lambda record: record.expires_at, reverse=True)


@router.post("", openapi_extra=takes_files(required=False))
def create_import(project: ReviewerProject, files: Files, blobs: BlobsDep) -> ImportOut:
    """Zips, or files named with their folders, or none yet. The project does not change."""
    upload = StagedUpload.create(blobs, project.id)
    try:
        return _add(upload, files)
    except InputError, OSError:
        upload.discard()
        raise


@router.post("/{import_id}/files", openapi_extra=takes_files(required=False))
def add_import_files(upload: Upload, files: Files, database: DatabaseDep) -> ImportOut:
    _check_is_idle(database, upload)
    return _add(upload, files)


@router.delete("/{import_id}", status_code=204)
def discard_import(upload: Upload, database: DatabaseDep) -> None:
    """Removes the uploaded files. What was imported stays."""
    _check_is_idle(database, upload)
    upload.discard()


@router.post("/{import_id}/preview", status_code=202)
def preview_import(
    upload: Upload, database: DatabaseDep, workers: WorkersDep, body: Preview | None = None
) -> JobOut:
    """The job's result says what the files hold. The project does not change."""
    options = {"import_id": upload.id, **(body or Preview()).model_dump()}
    return queue_job(database, workers, upload.project_id, "preview", options)


@router.post("/{import_id}/run", status_code=202)
def run_import(
    upload: Upload, user: CurrentUser, database: DatabaseDep, workers: WorkersDep, body: Run | None = None
) -> JobOut:
    """While the job is `cancellable`, a failure or a cancel leaves the project as it was.

    After that it goes on through crashes and outages. If it must give up, its error says to run it again.
    """
    body = body or Run()
    with database.read() as session:
        allowed = {"new", "skip", *(row.id for row in project_classes(session, upload.project_id))}
    for name, choice in body.classes.items():
        if choice not in allowed:
            raise InputError(
                f'classes: The project has no class {choice}. Give {name} one of its ids, or "new".'
            )
    if body.export:
        body.export.refresh |= body.export.source == "pseudo_labels"
        check_export(database, upload.project_id, body.export, user)
    options = {"import_id": upload.id, "user_id": user.id, **body.model_dump()}
    return queue_job(database, workers, upload.project_id, "import", options)


def _add(upload: StagedUpload, files: list[UploadFile]) -> ImportOut:
    upload.add((file.filename or "", file.file) for file in files)
    if not (expires_at := upload.expires_at):
        raise _gone(upload)
    return ImportOut(id=upload.id, expires_at=expires_at)


def _check_is_idle(database: Database, upload: StagedUpload) -> None:
    unfinished = select(Job).where(Job.project_id == upload.project_id, UNFINISHED)
    with database.read() as session:
        for job in session.scalars(unfinished):
            if job.options.get("import_id") == upload.id:
                raise HTTPException(409, f"Job {job.id} is using these files. Wait for it, or cancel it.")
