"""One change to many images."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import Literal

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core.batch_writes import with_gaps
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.intake import set_deleted
from twoclicks_core.label_store import ask_for_refit
from twoclicks_core.labels import Labels
from twoclicks_core.selection import HELD_BACK_SPLITS, in_project
from twoclicks_core.tables import Image, LabelClass, Membership
from twoclicks_server.deps import (
    WAKES_BACKGROUND,
    CurrentUser,
    DatabaseDep,
    MemberProject,
    ReviewerProject,
    require_role,
    role_in,
)
from twoclicks_server.image_records import Split
from twoclicks_server.label_edits import edit_labels
from twoclicks_server.schemas import Changed, Id, Input

router = APIRouter(prefix="/projects/{project_id}", tags=["images"])

_IMAGES_A_TRANSACTION = 50

Change = Callable[[Session, Image], bool]
"""Says whether it changed the image."""


class Bulk(Input):
    image_ids: list[Id] = Field(max_length=100_000, fail_fast=True)
    action: Literal["tag", "untag", "done", "assign", "split", "delete", "restore"]
    class_id: Id | None = Field(default=None, description="For tag and untag.")
    user_id: Id | None = Field(default=None, description="For assign. Null takes the assignment away.")
    split: Split | None = Field(default=None, description="For split. Null takes the images out of theirs.")


@router.post("/images/bulk", dependencies=[WAKES_BACKGROUND])
def change_images(project: MemberProject, body: Bulk, user: CurrentUser, database: DatabaseDep) -> Changed:
    """All but tag, untag and done need a reviewer. Done on an image with no labels means "nothing here"."""
    with database.read() as session:
        if body.action not in ("tag", "untag", "done"):
            require_role(role_in(session, user, project.id), "reviewer")
        change = _choose_change(session, project.id, body, user.id)
    return _apply(database, project.id, sorted(set(body.image_ids)), change)


@router.post("/mark-done", dependencies=[WAKES_BACKGROUND])
def mark_labelled_images_done(project: ReviewerProject, user: CurrentUser, database: DatabaseDep) -> Changed:
    """Every image that has boxes or tags but is not done, apart from those with a done rectangle."""
    with database.read() as session:
        image_ids = session.scalars(select(Image.id).where(in_project(project.id), Image.awaiting_done)).all()
    mark = _editing(_mark_done, user.id)
    return _apply(
        database, project.id, image_ids, lambda session, row: row.awaiting_done and mark(session, row)
    )


def _choose_change(session: Session, project_id: int, body: Bulk, user_id: int) -> Change:
    if body.action in ("delete", "restore"):
        return lambda session, image: set_deleted(session, image, deleted=body.action == "delete")
    if body.action == "done":
        return _editing(_mark_done, user_id, ends_return=True)
    if body.action == "split":
        return lambda session, image: _move(session, image, body.split)
    if body.action == "assign":
        if body.user_id is not None and session.get(Membership, (project_id, body.user_id)) is None:
            raise InputError(f"User {body.user_id} is not a member of this project. Invite them first.")
        return lambda _session, image: _assign(image, body.user_id)
    row = session.get(LabelClass, body.class_id or 0)
    if row is None or row.project_id != project_id:
        raise InputError(f"To {body.action}, give the id of one of the project's classes as class_id.")
    class_id, edit = row.merged_into_id or row.id, _tag if body.action == "tag" else _untag
    return _editing(lambda labels: edit(labels, class_id), user_id)


def _apply(database: Database, project_id: int, image_ids: Sequence[int], change: Change) -> Changed:
    changed = 0
    for batch in with_gaps(batched(image_ids, _IMAGES_A_TRANSACTION, strict=False)):
        query = select(Image).where(Image.id.in_(batch))
        with database.write() as session:
            images = session.scalars(query.with_for_update()).all()
            changed += sum(change(session, image) for image in images if image.project_id == project_id)
    return Changed(changed=changed)


def _editing(edit: Callable[[Labels], bool], user_id: int, *, ends_return: bool = False) -> Change:
    return lambda session, image: edit_labels(session, image, edit, user_id, ends_return=ends_return)


def _mark_done(labels: Labels) -> bool:
    was_done, labels.done = labels.done, True
    return not was_done


def _tag(labels: Labels, class_id: int) -> bool:
    if class_id in labels.tags:
        return False
    # Done would now claim that the tags are complete, which only earlier tags, boxes or masks have said.
    labels.done = labels.done and bool(labels.tags or labels.boxes or labels.masks)
    labels.tags.append(class_id)
    return True


def _untag(labels: Labels, class_id: int) -> bool:
    if class_id not in labels.tags:
        return False
    labels.tags.remove(class_id)
    # Done spoke of the tags. Left behind, it would claim "nothing here", which no one said.
    labels.done = labels.done and bool(labels.class_kinds)
    return True


def _assign(image: Image, user_id: int | None) -> bool:
    previous_id, image.assignee_id = image.assignee_id, user_id
    return previous_id != user_id


def _move(session: Session, image: Image, split: str | None) -> bool:
    if image.split == split:
        return False
    image.split, image.held_out = split, split in HELD_BACK_SPLITS
    if image.labelled:
        ask_for_refit(session, image.project_id)
    return True
