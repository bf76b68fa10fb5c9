"""Which of a project's images a list shows. `tables.image_indexes` holds what these conditions read."""

from typing import Any

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import ColumnElement, and_, exists, or_
from sqlalchemy.orm import Session

from twoclicks_core.image_keys import class_bits, search_key, sort_key
from twoclicks_core.label_store import class_states
from twoclicks_core.tables import Image, ImageClass, ImageState
from twoclicks_server.image_orders import Order
from twoclicks_server.image_records import Split
from twoclicks_server.schemas import Id


class ImageFilter(BaseModel):
    state: ImageState | None = None
    class_id: Id | None = None
    split: Split | None = None
    person_id: Id | None = Field(default=None, description="Labelled by this user, or assigned to them.")
    folder: str | None = Field(default=None, max_length=500, description="In this folder, at any depth.")
    name: str | None = Field(default=None, max_length=500, description="Any part of the name.")
    doubtful: bool = Field(default=False, description="Only images whose labels the model thinks are wrong.")
    pseudo_labelled: bool = Field(default=False, description="Only images that have a pseudo-label.")
    deleted: bool = Field(default=False, description="The deleted images instead of the others.")
    order: Order = "name"

    @model_validator(mode="before")
    @classmethod
    def _blank_means_any(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value != ""}

    def condition(self, session: Session, project_id: int) -> ColumnElement[bool]:
        conditions: list[ColumnElement[bool]] = [
            Image.project_id == project_id,
            Image.deleted_at.is_not(None) if self.deleted else Image.deleted_at.is_(None),
        ]
        if self.state:
            conditions.append(Image.state == self.state)
        if self.split:
            conditions.append(Image.split == self.split)
        if self.class_id is not None:
            conditions.append(_has_class(session, project_id, self.class_id))
        if self.person_id is not None:
            conditions.append(
                or_(Image.labelled_by_id == self.person_id, Image.assignee_id == self.person_id)
            )
        if self.folder:
            conditions.append(_in_folder(self.folder.strip("/")))
        if self.name:
            conditions.append(Image.search_key.contains(search_key(self.name), autoescape=True))
        if self.doubtful:
            conditions.append(Image.doubt.is_not(None))
        if self.pseudo_labelled:
            conditions.append(Image.easiness.is_not(None))
        return and_(*conditions)


def _in_folder(folder: str) -> ColumnElement[bool]:
    """The range of sort keys says nothing new, but a list by name can start there. "0" comes after "/"."""
    near = (Image.sort_key >= sort_key(f"{folder}/")) & (Image.sort_key < f"{sort_key(folder)}0")
    return near & (Image.folder >= f"{folder}/") & (Image.folder < f"{folder}0")


def _has_class(session: Session, project_id: int, class_id: int) -> ColumnElement[bool]:
    classes = class_states(session.connection(), project_id)
    own = {row.id for row in classes if (row.merged_into_id or row.id) == class_id}
    may_have = Image.class_bits.bitwise_and(class_bits(own)) != 0
    if not class_bits(own) & class_bits(row.id for row in classes if row.id not in own):
        return may_have
    return may_have & exists().where(ImageClass.image_id == Image.id, ImageClass.class_id.in_(own))
