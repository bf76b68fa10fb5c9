"""What to label next, and who has which image open."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, BackgroundTasks
from pydantic import Field
from sqlalchemy import case, or_, select

from twoclicks_core.tables import Image, Membership, now
from twoclicks_server.deps import (
    WAKES_BACKGROUND,
    CurrentUser,
    DatabaseDep,
    MemberImage,
    MemberProject,
    WorkersDep,
    locked,
)
from twoclicks_server.image_records import ORDERS, ImageOut, describe_image, describe_images, in_project
from twoclicks_server.leases import free_for, release_lease, renew_lease, take_lease
from twoclicks_server.schemas import Id, Input, Output

router = APIRouter(tags=["queue"])


class QueueRequest(Input):
    order: Literal["useful", "name"] = "useful"
    count: int = Field(default=1, ge=1, le=3)
    exclude: list[Id] = Field(default=[], max_length=10_000)


class QueueOut(Output):
    images: list[ImageOut]


class Opening(Input):
    next: list[Id] = Field(
        default=[], max_length=10, description="The images likely to be opened next, in order."
    )


@router.post("/projects/{project_id}/queue/next")
def lease_next(
    project: MemberProject, user: CurrentUser, database: DatabaseDep, body: QueueRequest | None = None
) -> QueueOut:
    """Lease images to the caller: their returned ones, their assigned ones, then any that no one else has."""
    body = body or QueueRequest()
    members = select(Membership.user_id).where(Membership.project_id == project.id)
    returned = Image.state == "returned"
    waits_for_labeller = returned & Image.labelled_by_id.is_not(None) & Image.labelled_by_id.in_(members)
    waits_for = case(
        (Image.assignee_id.is_not(None), Image.assignee_id), (waits_for_labeller, Image.labelled_by_id)
    )
    # Images already leased to the caller come before new ones, so that asking again does not hoard them.
    held = (Image.leased_by_id == user.id) & (Image.leased_until > now())
    urgency = case((returned, 0), (Image.assignee_id == user.id, 1), (held, 2), else_=3)
    query = (
        select(Image)
        .where(
            in_project(project.id),
            Image.state.in_(["unlabelled", "started", "returned"]),
            Image.id.not_in(body.exclude),
            or_(waits_for.is_(None), waits_for == user.id),
            free_for(user.id),
        )
        .order_by(urgency, *ORDERS[body.order])
        .limit(body.count)
        .with_for_update(skip_locked=True)
    )
    with database.write() as session:
        images = session.scalars(query).all()
        for image in images:
            take_lease(image, user.id)
        return QueueOut(images=describe_images(session, images))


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
    with database.write() as session:
        image, opened_at = locked(session, image), now()
        others = select(Image).where(in_project(image.project_id), Image.id.in_(upcoming)).with_for_update()
        for other in session.scalars(others).all():
            # Workers take the most recently wanted image first.
            other.wanted_at = opened_at - timedelta(milliseconds=1 + upcoming.index(other.id))
            renew_lease(other, user.id)
        image.wanted_at = opened_at
        take_lease(image, user.id)
        record = describe_image(session, image)
    afterwards.add_task(workers.notify, "warm", image_id=image.id)
    return record


@router.post("/images/{image_id}/release", status_code=204)
def release_image(image: MemberImage, user: CurrentUser, database: DatabaseDep) -> None:
    with database.write() as session:
        release_lease(locked(session, image), user.id)


@router.post("/images/{image_id}/skip")
def skip_image(image: MemberImage, user: CurrentUser, database: DatabaseDep) -> ImageOut:
    """Take an image that is not finished out of the queue. Its labels stay, and a save brings it back."""
    with database.write() as session:
        image = locked(session, image)
        if image.state in ("unlabelled", "started", "returned"):
            image.state = "skipped"
        release_lease(image, user.id)
        return describe_image(session, image)
