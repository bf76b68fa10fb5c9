"""Finding, showing, deleting and restoring images."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from twoclicks_core.blobs import StoreError, image_key
from twoclicks_core.intake import set_deleted
from twoclicks_core.pictures import NO_ORIGINAL, picture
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
from twoclicks_server.image_filters import ImageFilter
from twoclicks_server.image_orders import read_page, read_side
from twoclicks_server.image_records import ImageOut, describe_image, describe_images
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
    with database.read() as session:
        listed = query.condition(session, project.id)
        images, total = read_page(session, listed, query.order, query.offset, query.limit)
        return ImagePage(total=total, items=describe_images(session, images))


@router.get("/images/{image_id}")
def get_image(image: MemberImage, database: DatabaseDep) -> ImageOut:
    with database.read() as session:
        return describe_image(session, image)


@router.get("/images/{image_id}/neighbours")
def get_neighbours(
    image: MemberImage, query: Annotated[NeighbourQuery, Query()], database: DatabaseDep
) -> Neighbours:
    """The images around this one in a list. It keeps its place even if it no longer fits the filter."""
    with database.read() as session:
        listed = query.condition(session, image.project_id)
        previous, before = read_side(session, listed, query.order, image, query.count, before=True)
        following, after = read_side(session, listed, query.order, image, query.count, before=False)
        records = describe_images(session, [*previous, *following])
    return Neighbours(
        previous=records[: len(previous)],
        next=records[len(previous) :],
        position=before + 1,
        total=before + 1 + after,
    )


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
