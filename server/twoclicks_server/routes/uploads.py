"""Adding images to a project, and finding where a broken upload stopped."""

import logging
from itertools import batched
from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import Field, TypeAdapter, ValidationError
from sqlalchemy import select

from twoclicks_core.errors import InputError
from twoclicks_core.intake import add_image, clean_name
from twoclicks_core.tables import Image, UploadedFile
from twoclicks_server.deps import WAKES_BACKGROUND, BlobsDep, DatabaseDep, ReviewerProject
from twoclicks_server.errors import outage
from twoclicks_server.forms import ReviewerForm, files_in, takes_files
from twoclicks_server.image_records import ImageOut, describe_images
from twoclicks_server.schemas import Input, Output

router = APIRouter(prefix="/projects/{project_id}/images", tags=["images"])
logger = logging.getLogger(__name__)

_NAMES_A_QUERY = 500

Milliseconds = Annotated[int, Field(gt=-(2**62), lt=2**62)]
_TIMES = TypeAdapter(list[Milliseconds])
_MODIFIED = _TIMES.json_schema() | {"description": "Each file's time of change, in ms since 1970."}


class UploadedPage(ImageOut):
    duplicate: bool = Field(description="The project had these bytes already, and this is that image.")


class Uploaded(UploadedPage):
    pages: list[UploadedPage] = Field(description="The images made of a TIFF's pages after the first.")


class Rejected(Output):
    name: str
    error: str


class FileStamp(Input):
    name: str
    size: int
    modified: int


class FileStamps(Input):
    files: list[FileStamp] = Field(max_length=100_000, fail_fast=True)


class Known(Output):
    known: list[bool]


@router.post("", dependencies=[WAKES_BACKGROUND], openapi_extra=takes_files(modified=_MODIFIED))
def upload_images(
    project: ReviewerProject, form: ReviewerForm, database: DatabaseDep, blobs: BlobsDep
) -> list[Uploaded | Rejected]:
    """One entry for each file, in order. A bad file does not stop the others. After a 503, send all again."""
    files = files_in(form)
    try:
        modified = _TIMES.validate_python(form.getlist("modified"))
    except ValidationError:
        raise InputError("modified: Give each time as a whole number of ms since 1970.") from None
    if modified and len(modified) != len(files):
        raise InputError(
            f"There are {len(files)} files but {len(modified)} `modified` fields. Send one a file."
        )
    entries: list[Uploaded | Rejected] = []
    for index, file in enumerate(files):
        name = clean_name(file.filename or "")
        try:
            stamp = modified[index] if modified else None
            added = add_image(database, blobs, project.id, name, file.file, stamp)
        except Exception as error:
            if isinstance(error, HTTPException) or outage(error):
                raise
            entries.append(Rejected(name=name, error=_explain(error, name)))
        else:
            with database.read() as session:
                records = describe_images(session, [image for image, _ in added])
            first, *others = (
                UploadedPage(**dict(record), duplicate=duplicate)
                for record, (_, duplicate) in zip(records, added, strict=True)
            )
            entries.append(Uploaded(**dict(first), pages=others))
    return entries


@router.post("/known")
def find_known_files(project: ReviewerProject, body: FileStamps, database: DatabaseDep) -> Known:
    """Which files match an earlier upload in name, size and time of change, and so need not be sent."""
    stamps = [(clean_name(file.name), file.size, file.modified) for file in body.files]
    query = (
        select(UploadedFile.name, UploadedFile.size, UploadedFile.modified)
        .join(Image, Image.id == UploadedFile.image_id)
        .where(UploadedFile.project_id == project.id, Image.deleted_at.is_(None))
    )
    stored: set[tuple[object, ...]] = set()
    with database.read() as session:
        for names in batched((name for name, _, _ in stamps), _NAMES_A_QUERY, strict=False):
            stored.update(map(tuple, session.execute(query.where(UploadedFile.name.in_(names)))))
    return Known(known=[stamp in stored for stamp in stamps])


def _explain(error: Exception, name: str) -> str:
    if isinstance(error, InputError):
        return str(error)
    logger.error("Could not add %r", name, exc_info=error)
    if isinstance(error, OSError):
        return f"The server could not store the file ({error.strerror}). Check its disk, then send it again."
    return (
        "The server could not add the file; its log has the cause. Save it as JPEG or PNG and send it again."
    )
