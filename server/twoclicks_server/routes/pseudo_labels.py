"""The masks that a method makes of a project's labels: making, reading and exporting them."""

from collections.abc import Iterator
from datetime import datetime
from io import BytesIO
from itertools import batched

import numpy as np
import PIL.Image
from fastapi import APIRouter, HTTPException, Response
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from twoclicks_core.class_numbering import exported_classes
from twoclicks_core.corrected_labels import iter_corrected
from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.formats.index_png import encode_indices
from twoclicks_core.formats.voc import encode_classes
from twoclicks_core.formats.zip_writing import UniqueStems, stream_zip
from twoclicks_core.label_store import project_classes
from twoclicks_core.masks import Rle
from twoclicks_core.pictures import LONG_SIDES
from twoclicks_core.pseudo_labels import ClassMask, current_run, read_masks
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.selection import in_project
from twoclicks_core.tables import Image, PseudoLabel, PseudoRun
from twoclicks_server.deps import AdminProject, DatabaseDep, MemberImage, MemberProject, WorkersDep
from twoclicks_server.file_responses import Stream
from twoclicks_server.routes.jobs import JobOut, RecipeOptions, start_job
from twoclicks_server.schemas import Output

router = APIRouter(tags=["pseudo-labels"])

PREVIEW_ALPHA = 150
_IMAGES_A_READ = 20


class PngResponse(Response):
    media_type = "image/png"


class ZipResponse(Stream):
    media_type = "application/zip"


class PseudoLabelsOut(Output):
    images: int = 0
    stale: int = Field(default=0, description="How many of those images' labels have changed since.")
    job_id: int | None = None
    method: str | None = None
    preset: str | None = None
    created_at: datetime | None = None


class PseudoLabelOut(Output):
    masks: list[ClassMask]
    unsure: Rle
    easiness: float = Field(description="From 0 to 1. The lowest most need a box or a scribble.")
    method: str
    stale: bool = Field(description="The image's labels have changed since.")


@router.post("/projects/{project_id}/pseudo-labels", status_code=202)
def start_pseudo_labels(
    project: AdminProject, database: DatabaseDep, workers: WorkersDep, body: RecipeOptions | None = None
) -> JobOut:
    """When the job is done, its result replaces the project's earlier pseudo-labels."""
    recipe = choose_recipe(**(body or RecipeOptions()).model_dump())
    return start_job(database, workers, project.id, "pseudo_labels", recipe)


@router.get("/projects/{project_id}/pseudo-labels")
def get_pseudo_labels(project: MemberProject, database: DatabaseDep) -> PseudoLabelsOut:
    with database.read() as session:
        run = current_run(session, project.id)
        if run is None:
            return PseudoLabelsOut()
        counts = select(func.count(), func.count().filter(Image.latest_revision_id > run.revision_id))
        images, stale = session.execute(
            counts.where(in_project(project.id), Image.easiness.is_not(None))
        ).one()
    return PseudoLabelsOut(
        images=images,
        stale=stale,
        job_id=run.job_id,
        method=run.method,
        preset=run.preset,
        created_at=run.finished_at,
    )


@router.get("/projects/{project_id}/pseudo-labels/export", response_class=ZipResponse)
def export_pseudo_labels(project: MemberProject, database: DatabaseDep) -> ZipResponse:
    """classes.txt and SegmentationClass/ as in VOC, with people's true masks on top."""
    with database.read() as session:
        if (run := current_run(session, project.id)) is None:
            raise HTTPException(404, "The project has no pseudo-labels yet. Generate them first.")
    headers = {"Content-Disposition": f'attachment; filename="pseudo-labels-{project.id}.zip"'}
    return ZipResponse(stream_zip(_exported_files(database, run)), headers=headers)


@router.get("/images/{image_id}/pseudo-label")
def get_pseudo_label(image: MemberImage, database: DatabaseDep) -> PseudoLabelOut:
    with database.read() as session:
        run, row = _find(session, image)
        return PseudoLabelOut(
            masks=read_masks(row, project_classes(session, image.project_id)),
            unsure=Rle.model_validate(row.unsure),
            easiness=row.easiness,
            method=run.method,
            stale=(image.latest_revision_id or 0) > run.revision_id,
        )


@router.get("/images/{image_id}/pseudo-label/preview", response_class=PngResponse)
def get_pseudo_label_preview(image: MemberImage, database: DatabaseDep) -> PngResponse:
    """Translucent colours to lay over the thumbnail."""
    with database.read() as session:
        classes = project_classes(session, image.project_id)
        masks = read_masks(_find(session, image)[1], classes)
    colors = {row.id: (*bytes.fromhex(row.color[1:]), PREVIEW_ALPHA) for row in classes}
    zoom = min(1, LONG_SIDES["thumbnail"] / max(image.width, image.height))
    width, height = (max(1, round(side * zoom)) for side in (image.width, image.height))
    pixels = np.zeros((height, width, 4), np.uint8)
    for mask in masks:
        pixels[mask.rle.sample((width, height))] = colors[mask.class_id]
    content = BytesIO()
    PIL.Image.fromarray(pixels).save(content, "PNG", compress_level=3)
    return PngResponse(content.getvalue())


def _find(session: Session, image: Image) -> tuple[PseudoRun, PseudoLabel]:
    run = current_run(session, image.project_id)
    row = session.get(PseudoLabel, (run.id, image.id)) if run else None
    if run is None or row is None:
        raise HTTPException(404, "The image has no pseudo-label. Label it, then generate pseudo-labels.")
    return run, row


def _exported_files(database: Database, run: PseudoRun) -> Iterator[tuple[str, bytes]]:
    """In short reads, as a slow download must not keep one of the server's few connections."""
    with database.read() as session:
        names = exported_classes(session, run.project_id)
        labelled = select(Image.id).where(in_project(run.project_id), Image.latest_revision_id.is_not(None))
        image_ids = sorted(session.scalars(labelled))
    yield "classes.txt", encode_classes(names.values())
    stems = UniqueStems()
    for batch in batched(image_ids, _IMAGES_A_READ, strict=False):
        with database.read() as session:
            if (current_run(session, run.project_id) or run).id != run.id:
                raise UnavailableError("New pseudo-labels were made during the download. Start it again.")
            files = [
                (stems.claim(one.image.name, one.image.id), encode_indices(one.as_map(), len(names)))
                for one in iter_corrected(session, run.project_id, Image.id.in_(batch), list(names))
            ]
        yield from ((f"SegmentationClass/{stem}.png", content) for stem, content in files)
