"""Finding, showing, deleting and restoring images."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from sqlalchemy import func, select

from twoclicks_core.blobs import StoreError, image_key
from twoclicks_core.intake import set_deleted
from twoclicks_core.pictures import NO_ORIGINAL, picture
from twoclicks_core.tables import Image
from twoclicks_server.deps import (
    WAKES_BACKGROUND,
    BlobsDep,
    DatabaseDep,
    MemberImage,
    MemberProject,
    ReviewerImage,
    locked,
)
from twoclicks_server.file_responses import CACHED, Download, JpegResponse, download, jpeg
from twoclicks_server.image_records import (
    ORDERS,
    ImageFilter,
    ImageOut,
    describe_image,
    describe_images,
)
from twoclicks_server.schemas import Id, Output

router = APIRouter(tags=["images"])


class PageQuery(ImageFilter):
    offset: Id = 0
    limit: int = Field(default=100, ge=0, le=1000)


class NeighbourQuery(ImageFilter):
    count: int = Field(default=3, ge=0, le=50)


class ImagePage(Output):
    total: int
    items: list[ImageOut]


class Neighbours(Output):
    previous: list[ImageOut] = Field(description="Nearest first.")
    next: list[ImageOut]
    position: int = Field(description="From 1.")
    total: int


@router.get("/projects/{project_id}/images")
def list_images(
    project: MemberProject, query: Annotated[PageQuery, Query()], database: DatabaseDep
) -> ImagePage:
    matching = (Image.project_id == project.id, query.condition())
    page = (
        select(Image).where(*matching).order_by(*ORDERS[query.order]).offset(query.offset).limit(query.limit)
    )
    with database.read() as session:
        total = session.execute(select(func.count(Image.id)).where(*matching)).scalar_one()
        return ImagePage(total=total, items=describe_images(session, session.scalars(page).all()))


@router.get("/images/{image_id}")
def get_image(image: MemberImage, database: DatabaseDep) -> ImageOut:
    with database.read() as session:
        return describe_image(session, image)


@router.get("/images/{image_id}/neighbours")
def get_neighbours(
    image: MemberImage, query: Annotated[NeighbourQuery, Query()], database: DatabaseDep
) -> Neighbours:
    """The images around this one in a list. It keeps its place even if it no longer fits the filter."""
    place = func.row_number().over(order_by=ORDERS[query.order]).label("place")
    listed = (
        select(Image.id, place, func.count().over().label("total"))
        .where(Image.project_id == image.project_id, query.condition() | (Image.id == image.id))
        .subquery()
    )
    with database.read() as session:
        position, total = session.execute(
            select(listed.c.place, listed.c.total).where(listed.c.id == image.id)
        ).one()
        near = listed.c.place.between(position - query.count, position + query.count)
        rows = session.scalars(
            select(Image).join(listed, listed.c.id == Image.id).where(near).order_by(listed.c.place)
        )
        records = describe_images(session, rows.all())
    own = min(position - 1, query.count)
    return Neighbours(previous=records[:own][::-1], next=records[own + 1 :], position=position, total=total)


@router.get("/images/{image_id}/thumbnail", response_class=JpegResponse)
def get_thumbnail(image: MemberImage, blobs: BlobsDep) -> Response:
    """Upright, at most 320 pixels a side."""
    return jpeg(picture(blobs, image.digest, "thumbnail"))


@router.get("/images/{image_id}/preview", response_class=JpegResponse)
def get_preview(image: MemberImage, blobs: BlobsDep) -> Response:
    """Upright, at most 2048 pixels a side."""
    return jpeg(picture(blobs, image.digest, "preview"))


@router.get("/images/{image_id}/full", response_class=JpegResponse)
def get_full(image: MemberImage, blobs: BlobsDep) -> Response:
    """Upright, at full size."""
    return jpeg(picture(blobs, image.digest, "full"))


@router.get("/images/{image_id}/original", response_class=Download)
def get_original(image: MemberImage, request: Request, blobs: BlobsDep) -> Download:
    """The uploaded file, byte for byte. For a page of a TIFF, that is the whole TIFF."""
    key = image_key(image.original_digest or image.digest)
    if not (reply := download(request, blobs, key, image.name.rpartition("/")[2])):
        raise StoreError(NO_ORIGINAL)
    reply.headers.update(CACHED)
    return reply


@router.delete("/images/{image_id}", status_code=204, dependencies=[WAKES_BACKGROUND])
def delete_image(image: ReviewerImage, database: DatabaseDep) -> None:
    """Hides it from lists and from training, until it is restored."""
    with database.write() as session:
        set_deleted(session, locked(session, image), deleted=True)


@router.post("/images/{image_id}/restore", dependencies=[WAKES_BACKGROUND])
def restore_image(image: ReviewerImage, database: DatabaseDep) -> ImageOut:
    with database.write() as session:
        image = locked(session, image)
        set_deleted(session, image, deleted=False)
        return describe_image(session, image)
