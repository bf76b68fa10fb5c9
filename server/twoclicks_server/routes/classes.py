"""A project's classes. None is ever removed or renumbered, so no label is lost."""

from fastapi import APIRouter, HTTPException
from pydantic import AliasChoices, Field
from sqlalchemy.orm import Session

from twoclicks_core.class_parts import hand_over_parts, make_part
from twoclicks_core.errors import InputError
from twoclicks_core.label_store import ask_for_refit, project_classes
from twoclicks_core.names import MAX_CLASSES, Color, default_color, fold
from twoclicks_core.tables import LabelClass, Project
from twoclicks_server.deps import (
    WAKES_BACKGROUND,
    DatabaseDep,
    MemberProject,
    ReviewerClass,
    locked,
)
from twoclicks_server.schemas import Id, Input, Name, Output

router = APIRouter(tags=["classes"])


class ClassCreate(Input):
    name: Name
    color: Color | None = None
    part_of: Id | None = Field(default=None, description="The class of the objects that it is a part of.")


class ClassUpdate(Input):
    name: Name | None = None
    color: Color | None = None
    archived: bool | None = None
    part_of: Id | None = Field(default=None, description="Left out, it stays. With null, it is no part.")


class Merge(Input):
    into: Id


class ClassOut(Output):
    id: int
    name: str
    color: str
    archived: bool
    merged_into_id: int | None
    part_of: int | None = Field(validation_alias=AliasChoices("part_of_id", "part_of"))


@router.post("/projects/{project_id}/classes")
def create_class(project: MemberProject, body: ClassCreate, database: DatabaseDep) -> ClassOut:
    """Images that are done already say nothing about the new class."""
    with database.write() as session:
        classes = _locked_classes(session, project.id)
        if len(classes) >= MAX_CLASSES:
            raise InputError(f"A project holds at most {MAX_CLASSES} classes. Rename one that is not in use.")
        _check_name_is_free(body.name, classes)
        row = LabelClass(
            project_id=project.id, name=body.name, color=body.color or default_color(len(classes))
        )
        make_part(row, body.part_of, classes)
        session.add(row)
    return ClassOut.model_validate(row)


@router.patch("/classes/{class_id}", dependencies=[WAKES_BACKGROUND])
def update_class(row: ReviewerClass, body: ClassUpdate, database: DatabaseDep) -> ClassOut:
    """An archived class keeps its labels, but models no longer learn it."""
    with database.write() as session:
        classes = _locked_classes(session, row.project_id)
        row = _unmerged(locked(session, row))
        if body.name is not None:
            _check_name_is_free(body.name, [other for other in classes if other is not row])
        if body.archived not in (None, row.archived):
            ask_for_refit(session, row.project_id)
        if "part_of" in body.model_fields_set:
            make_part(row, body.part_of, classes)
        for field, value in body.model_dump(exclude_none=True, exclude={"part_of"}).items():
            setattr(row, field, value)
    return ClassOut.model_validate(row)


@router.post("/classes/{class_id}/merge", dependencies=[WAKES_BACKGROUND])
def merge_class(row: ReviewerClass, body: Merge, database: DatabaseDep) -> ClassOut:
    """From now on this class's labels, past and future, are read as the other's, which gets its parts."""
    with database.write() as session:
        classes = _locked_classes(session, row.project_id)
        row = _unmerged(locked(session, row))
        if body.into not in {other.id for other in classes if not other.archived and other is not row}:
            raise InputError("Merge into another class of the same project, one that is not archived.")
        hand_over_parts(row, session.get_one(LabelClass, body.into), classes)
        for other in classes:
            if other is row or other.merged_into_id == row.id:
                other.merged_into_id, other.archived = body.into, True
        ask_for_refit(session, row.project_id)
    return ClassOut.model_validate(row)


def _locked_classes(session: Session, project_id: int) -> list[LabelClass]:
    session.get_one(Project, project_id, with_for_update=True)
    return project_classes(session, project_id)


def _unmerged(row: LabelClass) -> LabelClass:
    if row.merged_into_id:
        raise HTTPException(409, f"{row.name} is merged into class {row.merged_into_id}. Change that one.")
    return row


def _check_name_is_free(name: str, classes: list[LabelClass]) -> None:
    for other in classes:
        if not other.merged_into_id and fold(other.name) == fold(name):
            advice = "It is archived: bring it back" if other.archived else "Use it, merge into it"
            raise HTTPException(
                409, f"There is a class {other.name} already. {advice}, or choose another name."
            )
