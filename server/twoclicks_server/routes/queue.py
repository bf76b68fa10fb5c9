"""What to label next, and who has which image open."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, BackgroundTasks
from pydantic import Field
from sqlalchemy import select

from twoclicks_core.tables import Image, now
from twoclicks_server.deps import (
    WAKES_BACKGROUND,
    CurrentUser,
    DatabaseDep,
    MemberImage,
    MemberProject,
    WorkersDep,
    locked,
)
from twoclicks_server.image_records import ImageOut, describe_image, describe_images, in_project
from twoclicks_server.leases import release_lease, renewal, take_lease
from twoclicks_server.next_images import lock_next
from twoclicks_server.schemas import Id, Input, Output

router = APIRouter(tags=["queue"])


class QueueRequest(Input):
    order: Literal["useful", "name"] = "useful"
    count: int = Field(default=1, ge=1, le=3)
    exclude: list[Id] = Field(default=[], max_length=10_000, fail_fast=True)


class QueueOut(Output):
    images: list[ImageOut]


class Opening(Input):
    next: list[Id] = Field(
        default=[],
        max_length=10,
        fail_fast=True,
        description="The images likely to be opened next, in order.",
    )


@router.post("/projects/{project_id}/queue/next")
def lease_next(
    project: MemberProject, user: CurrentUser, database: DatabaseDep, body: QueueRequest | None = None
) -> QueueOut:
    """Lease images to the caller: their returned ones, their assigned ones, then any that no one else has."""
    body = body or QueueRequest()

    def lease(*, shared: bool) -> list[ImageOut]:
        with database.write(shared=shared) as session:
            images = lock_next(session, project.id, user.id, body.order, body.count, body.exclude)
            for image in images:
                take_lease(image, user.id)
            return describe_images(session, images)

    # The last images may only have been passed over for a moment. With no other writer, none is.
    return QueueOut(images=lease(shared=True) or lease(shared=False))


@router.post("/images/{image_id}/open", dependencies=[WAKES_BACKGROUND])
def open_image(
    image: MemberImage,
    user: CurrentUser,
    database: DatabaseDep,
    workers: WorkersDep,
    afterwards: BackgroundTasks,
    body: Opening | None = None,
) -> ImageOut:
    """Take or renew the lease, unless another holds it, and have this image and the next prepared first."""
    upcoming = body.next if body else []
    wanted = (Image.id == image.id) | (in_project(image.project_id) & Image.id.in_(upcoming))
    query = select(Image).where(Image.id.in_([image.id, *upcoming]), wanted).order_by(Image.id)
    with database.write(shared=True) as session:
        others = {row.id: row for row in session.scalars(query.with_for_update(key_share=True))}
        image, opened_at = others.pop(image.id), now()
        for other in others.values():
            # Workers take the most recently wanted image first.
            other.wanted_at = opened_at - timedelta(milliseconds=1 + upcoming.index(other.id))
            other.leased_until = renewal(other, user.id)
        image.wanted_at = opened_at
        take_lease(image, user.id)
        record = describe_image(session, image)
    afterwards.add_task(workers.notify, "warm", image_id=image.id)
    return record


@router.post("/images/{image_id}/release", status_code=204)
def release_image(image: MemberImage, user: CurrentUser, database: DatabaseDep) -> None:
    with database.write(shared=True) as session:
        release_lease(locked(session, image), user.id)


@router.post("/images/{image_id}/skip")
def skip_image(image: MemberImage, user: CurrentUser, database: DatabaseDep) -> ImageOut:
    """Take an image that is not finished out of the queue. Its labels stay, and a save brings it back."""
    with database.write(shared=True) as session:
        image = locked(session, image)
        if image.state in ("unlabelled", "started", "returned"):
            image.state = "skipped"
        release_lease(image, user.id)
        return describe_image(session, image)
