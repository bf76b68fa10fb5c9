"""Projects. Deleting one only hides it."""

from collections import defaultdict
from datetime import datetime
from io import BytesIO

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from twoclicks_core import samples
from twoclicks_core.errors import InputError
from twoclicks_core.intake import add_image
from twoclicks_core.jobs import cancel
from twoclicks_core.label_store import check_labels, project_classes, save_labels
from twoclicks_core.labels import Box, Labels
from twoclicks_core.names import MAX_CLASSES, default_color
from twoclicks_core.tables import UNFINISHED, Image, Job, LabelClass, Membership, Project, Role, now
from twoclicks_core.upkeep.pairing import check_store
from twoclicks_server.accounts import Caller, fold
from twoclicks_server.deps import (
    SERVER_ADMIN_ONLY,
    WAKES_BACKGROUND,
    AdminProject,
    AdminProjectEvenDeleted,
    BlobsDep,
    CurrentUser,
    DatabaseDep,
    MemberProject,
    locked,
)
from twoclicks_server.image_records import FINISHED
from twoclicks_server.routes.classes import ClassOut
from twoclicks_server.schemas import Input, Name, Output

router = APIRouter(prefix="/projects", tags=["projects"])

SAMPLE_IMAGES = 16
SAMPLE_LABELLED = 10


class ProjectUpdate(Input):
    name: Name


class ProjectCreate(ProjectUpdate):
    classes: list[Name] = Field(default=[], max_length=MAX_CLASSES, fail_fast=True)


class ProjectOut(Output):
    id: int
    name: str
    role: Role = Field(description="The caller's.")
    classes: list[ClassOut]
    image_count: int
    done_count: int
    cover_image_id: int | None
    deleted_at: datetime | None


@router.get("")
def list_projects(user: CurrentUser, database: DatabaseDep, deleted: bool = False) -> list[ProjectOut]:
    """Newest first. With `deleted`, those that the caller can restore."""
    with database.read() as session:
        which = Project.deleted_at.is_not(None) if deleted else Project.deleted_at.is_(None)
        return [record for record in _describe(session, user, which) if record.role == "admin" or not deleted]


@router.post("", dependencies=[SERVER_ADMIN_ONLY])
def create_project(body: ProjectCreate, user: CurrentUser, database: DatabaseDep) -> ProjectOut:
    with database.write() as session:
        return _describe_one(session, user, _add_project(session, user, body))


@router.post("/sample", dependencies=[SERVER_ADMIN_ONLY, WAKES_BACKGROUND])
def create_sample_project(user: CurrentUser, database: DatabaseDep, blobs: BlobsDep) -> ProjectOut:
    """Generated images, enough of them labelled to train at once."""
    check_store(database, blobs)
    with database.write() as session:
        project = _add_project(
            session, user, ProjectCreate(name="Sample project", classes=list(samples.CLASSES))
        )
        classes = project_classes(session, project.id)
    class_ids = {row.name: row.id for row in classes}
    for seed in range(SAMPLE_IMAGES):
        scene, file = samples.scene(seed), BytesIO()
        scene.image.save(file, "JPEG", quality=92)
        [(image, _)] = add_image(database, blobs, project.id, f"scene-{seed + 1:02}.jpg", file)
        if seed < SAMPLE_LABELLED:
            boxes = [Box(class_id=class_ids[name], box=box) for name, box in scene.objects]
            labels = check_labels(Labels(boxes=boxes, done=True), image, classes)
            with database.write() as session:
                save_labels(session, locked(session, image), labels, user_id=None)
    with database.read() as session:
        return _describe_one(session, user, project)


@router.get("/{project_id}")
def get_project(project: MemberProject, user: CurrentUser, database: DatabaseDep) -> ProjectOut:
    with database.read() as session:
        return _describe_one(session, user, project)


@router.patch("/{project_id}")
def rename_project(
    project: AdminProject, body: ProjectUpdate, user: CurrentUser, database: DatabaseDep
) -> ProjectOut:
    with database.write() as session:
        locked(session, project).name = body.name
    with database.read() as session:
        return _describe_one(session, user, project)


@router.delete("/{project_id}", status_code=204)
def delete_project(project: AdminProject, database: DatabaseDep) -> None:
    """Cancels its jobs, and keeps everything else for a restore."""
    with database.write() as session:
        locked(session, project).deleted_at = now()
        unfinished = select(Job.id).where(Job.project_id == project.id, UNFINISHED)
        for job_id in session.scalars(unfinished).all():
            cancel(session, job_id)


@router.post("/{project_id}/restore")
def restore_project(project: AdminProjectEvenDeleted, user: CurrentUser, database: DatabaseDep) -> ProjectOut:
    with database.write() as session:
        locked(session, project).deleted_at = None
    with database.read() as session:
        return _describe_one(session, user, project)


def _add_project(session: Session, user: Caller, body: ProjectCreate) -> Project:
    seen = set()
    for name in body.classes:
        if fold(name) in seen:
            raise InputError(f"The class {name} is given twice. Give each class once.")
        seen.add(fold(name))
    project = Project(name=body.name)
    session.add(project)
    session.flush()
    session.add(Membership(project_id=project.id, user_id=user.id, role="admin"))
    session.add_all(
        LabelClass(project_id=project.id, name=name, color=default_color(index))
        for index, name in enumerate(body.classes)
    )
    return project


def _describe_one(session: Session, user: Caller, project: Project) -> ProjectOut:
    return _describe(session, user, Project.id == project.id)[0]


def _describe(session: Session, user: Caller, which: ColumnElement[bool]) -> list[ProjectOut]:
    """The caller's projects among `which`, in a fixed number of queries."""
    own = select(Membership.project_id, Membership.role).where(Membership.user_id == user.id)
    which &= ~Project.restoring
    roles = {}
    if not user.is_admin:
        roles = dict(session.execute(own).all())
        which &= Project.id.in_(own.with_only_columns(Membership.project_id))
    classes = defaultdict(list)
    for row in session.scalars(select(LabelClass).join(Project).where(which).order_by(LabelClass.id)):
        classes[row.project_id].append(ClassOut.model_validate(row))
    images = select(func.count()).where(Image.project_id == Project.id, Image.deleted_at.is_(None))
    cover = images.with_only_columns(Image.id).order_by(Image.sort_key, Image.id).limit(1)
    facts = (one.scalar_subquery() for one in (images, images.where(FINISHED), cover))
    query = select(Project, *facts).where(which).order_by(Project.id.desc())
    return [
        ProjectOut(
            id=project.id,
            name=project.name,
            role=roles.get(project.id, "admin"),
            classes=classes[project.id],
            image_count=image_count,
            done_count=done_count,
            cover_image_id=None if project.deleted_at else cover_image_id,
            deleted_at=project.deleted_at,
        )
        for project, image_count, done_count, cover_image_id in session.execute(query)
    ]
