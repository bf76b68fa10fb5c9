"""Images as the API lists them: their record, filters and orders."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core.formats.folder_names import split_name
from twoclicks_core.label_store import MERGED_CLASS_ID
from twoclicks_core.selection import in_project as in_project
from twoclicks_core.tables import Image, ImageClass, ImageState, LabelClass, User
from twoclicks_server.leases import lease_holder
from twoclicks_server.schemas import Input, Name, Output

Split = Annotated[Name, AfterValidator(split_name)]

FINISHED = Image.state.in_(["done", "accepted"])


class Person(Output):
    id: int
    name: str


class ImageOut(Output):
    id: int
    project_id: int
    name: str
    width: int
    height: int
    split: str | None = Field(description="Such as train. Those in val or test are never trained on.")
    state: ImageState
    revision: int
    label_count: int
    boundary_count: int = Field(description="How many of those labels are people's boundaries.")
    class_ids: list[int] = Field(default=[])
    nothing_here: bool = False
    assignee_id: int | None
    labelled_by_id: int | None
    leased_by: Person | None = None
    prepared: bool
    prepare_error: str | None
    held_out: bool
    doubt: float | None
    doubt_note: str | None
    easiness: float | None = Field(description="Of its pseudo-label, from 0 to 1. Null if it has none.")
    deleted_at: datetime | None


class Selection(Input):
    """Which of a project's images a job takes."""

    states: list[ImageState] | None = Field(default=None, min_length=1, max_length=20, fail_fast=True)
    splits: list[Split | None] | None = Field(
        default=None,
        min_length=1,
        max_length=100,
        fail_fast=True,
        description="Null among them stands for no split.",
    )


def describe_images(session: Session, images: Sequence[Image]) -> list[ImageOut]:
    """At most two queries, for up to a page of images."""
    class_ids = defaultdict(set)
    if labelled := [image.id for image in images if image.label_count]:
        uses = select(ImageClass.image_id, MERGED_CLASS_ID).join_from(ImageClass, LabelClass)
        for image_id, class_id in session.execute(uses.where(ImageClass.image_id.in_(labelled))):
            class_ids[image_id].add(class_id)
    people: dict[int | None, Person] = {}
    if holders := {lease_holder(image) for image in images} - {None}:
        users = session.scalars(select(User).where(User.id.in_(holders)))
        people = {user.id: Person.model_validate(user) for user in users}

    records = [ImageOut.model_validate(image) for image in images]
    for record, image in zip(records, images, strict=True):
        record.class_ids = sorted(class_ids[image.id])
        record.nothing_here = image.done_at is not None and not image.label_count
        record.leased_by = people.get(lease_holder(image))
    return records


def describe_image(session: Session, image: Image) -> ImageOut:
    return describe_images(session, [image])[0]
