"""How far a project has come."""

import statistics
from datetime import date
from pathlib import PurePosixPath
from typing import get_args

from fastapi import APIRouter, Request
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from twoclicks_core.backlog import backlog
from twoclicks_core.label_store import MERGED_CLASS_ID, project_classes
from twoclicks_core.tables import (
    Image,
    ImageClass,
    ImageState,
    LabelClass,
    LabelRevision,
    Membership,
    User,
    Worker,
)
from twoclicks_core.workers import is_alive
from twoclicks_server.deps import DatabaseDep, MemberProject
from twoclicks_server.image_records import FINISHED, in_project
from twoclicks_server.schemas import Output

router = APIRouter(prefix="/projects/{project_id}", tags=["projects"])


class Summary(Output):
    images: int
    states: dict[ImageState, int]
    labelled: int
    awaiting_done: int
    prepared: int
    preparing: int = Field(description="Images that wait to be prepared, as far as the cache has room.")
    seconds_left: float | None
    folders: list[str]
    splits: list[str]


class ClassUse(Output):
    class_id: int
    images: int = 0
    boxes: int = 0
    masks: int = 0
    scribbles: int = 0


class PersonWork(Output):
    user_id: int
    name: str
    images_done: int
    seconds: float


class DayWork(Output):
    day: date = Field(description="In UTC.")
    done: int


class Dashboard(Output):
    states: dict[ImageState, int]
    classes: list[ClassUse]
    people: list[PersonWork]
    days: list[DayWork]
    median_seconds: float | None = Field(description="Labelling time of a finished image.")


@router.get("/summary")
def get_summary(project: MemberProject, request: Request, database: DatabaseDep) -> Summary:
    kinds = (Image.state, Image.split, Image.labelled, Image.awaiting_done)
    counts = select(*kinds, func.count().label("images")).where(in_project(project.id)).group_by(*kinds)
    with database.read() as session:
        groups = session.execute(counts).all()
        unprepared = backlog(session, project.id, request.app.state.settings)
        rate = sum(worker.rate or 0 for worker in session.scalars(select(Worker)) if is_alive(worker))
        folders = _folders(session, project.id)
    images = sum(group.images for group in groups)
    return Summary(
        images=images,
        states={
            state: sum(group.images for group in groups if group.state == state)
            for state in get_args(ImageState)
        },
        labelled=sum(group.images for group in groups if group.labelled),
        awaiting_done=sum(group.images for group in groups if group.awaiting_done),
        prepared=images - unprepared.images,
        preparing=unprepared.due,
        seconds_left=unprepared.due / rate if unprepared.due and rate else None,
        folders=folders,
        splits=sorted({group.split for group in groups if group.split}),
    )


@router.get("/dashboard")
def get_dashboard(project: MemberProject, database: DatabaseDep) -> Dashboard:
    finished = (in_project(project.id), FINISHED)
    day = func.date(Image.done_at).label("day")
    days = select(day, func.count().label("done")).where(*finished).group_by(day).order_by(day)
    times = (
        select(func.sum(LabelRevision.seconds)).join(Image).where(*finished).group_by(LabelRevision.image_id)
    )
    with database.read() as session:
        seconds = [total for total in session.scalars(times) if total]
        return Dashboard(
            states=_states(session, project.id),
            classes=_class_uses(session, project.id),
            people=_people(session, project.id),
            days=[DayWork.model_validate(row) for row in session.execute(days)],
            median_seconds=statistics.median(seconds) if seconds else None,
        )


def _states(session: Session, project_id: int) -> dict[ImageState, int]:
    query = select(Image.state, func.count()).where(in_project(project_id)).group_by(Image.state)
    return dict.fromkeys(get_args(ImageState), 0) | dict(session.execute(query).all())


def _folders(session: Session, project_id: int) -> list[str]:
    """Each folder that holds an image at any depth."""
    held = session.scalars(select(Image.folder).where(in_project(project_id), Image.folder > "").distinct())
    deepest = {folder.removesuffix("/") for folder in held}
    folders = deepest | {str(parent) for folder in deepest for parent in PurePosixPath(folder).parents[:-1]}
    return sorted(folders, key=lambda folder: folder.casefold().split("/"))


def _class_uses(session: Session, project_id: int) -> list[ClassUse]:
    kinds = (ImageClass.boxes, ImageClass.masks, ImageClass.scribbles)
    query = (
        select(
            MERGED_CLASS_ID.label("class_id"),
            func.count(ImageClass.image_id.distinct()).label("images"),
            *(func.sum(kind).label(kind.key) for kind in kinds),
        )
        .join_from(ImageClass, Image)
        .join(LabelClass, LabelClass.id == ImageClass.class_id)
        .where(in_project(project_id))
        .group_by(MERGED_CLASS_ID)
    )
    uses = {row.class_id: ClassUse.model_validate(row) for row in session.execute(query)}
    classes = [row for row in project_classes(session, project_id) if not row.merged_into_id]
    return [uses.get(row.id) or ClassUse(class_id=row.id) for row in classes]


def _people(session: Session, project_id: int) -> list[PersonWork]:
    """The members, and former members who did any work."""
    done = select(Image.labelled_by_id, func.count()).where(in_project(project_id), FINISHED)
    spent = (
        select(LabelRevision.user_id, func.sum(LabelRevision.seconds))
        .join(Image)
        .where(in_project(project_id))
    )
    images_done = dict(session.execute(done.group_by(Image.labelled_by_id)).all())
    seconds = dict(session.execute(spent.group_by(LabelRevision.user_id)).all())
    members = set(session.scalars(select(Membership.user_id).where(Membership.project_id == project_id)))
    return [
        PersonWork(user_id=key, name=name, images_done=images_done.get(key, 0), seconds=seconds.get(key, 0))
        for key, name in session.execute(select(User.id, User.name).order_by(User.folded_name))
        if key in members or key in seconds
    ]
