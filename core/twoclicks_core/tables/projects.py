"""Projects, their images and what people drew on them."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, ForeignKey, false
from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.orm import Mapped, mapped_column, relationship

from twoclicks_core import image_keys
from twoclicks_core.tables.accounts import User
from twoclicks_core.tables.base import (
    BY_CODE_POINT,
    Base,
    ImageState,
    Numbered,
    Role,
    now,
)


def _from_name(key: Callable[[str], str], **options: Any) -> Mapped[str]:
    """A column that follows from the name, which never changes."""

    def default(context: DefaultExecutionContext) -> str:
        return key(context.get_current_parameters()["name"])  # type: ignore[no-untyped-call]

    return mapped_column(BY_CODE_POINT, default=default, **options)


class Project(Numbered):
    __tablename__ = "projects"

    name: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    deleted_at: Mapped[datetime | None]
    restoring: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Its archive is not wholly restored. It is deleted too, so that workers pass it by."""
    live_key: Mapped[str | None]
    """The blob of the model that learns while people label."""
    live_revision_id: Mapped[int] = mapped_column(default=0)
    """The newest `LabelRevision.id` that the live model has seen. Set back to 0 to ask for a refit."""
    live_hint: Mapped[str | None]
    """What to add so that the live model can learn, in words."""
    live_worker: Mapped[str | None]
    """The background worker that keeps the live model, for as long as it is alive."""


class Membership(Base):
    __tablename__ = "memberships"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    role: Mapped[Role]


class LabelClass(Numbered):
    __tablename__ = "classes"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True)
    name: Mapped[str]
    color: Mapped[str]
    archived: Mapped[bool] = mapped_column(default=False)
    merged_into_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id"))
    """Always a class that is not itself merged."""
    part_of_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id"))
    """Always a class that is neither merged nor a part itself. A merged class has none."""


class Image(Numbered):
    __tablename__ = "images"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    name: Mapped[str]
    """With its folders: "a/b.jpg"."""
    sort_key: Mapped[str] = _from_name(image_keys.sort_key)
    search_key: Mapped[str] = _from_name(image_keys.search_key, server_default="")
    folder: Mapped[str] = _from_name(image_keys.folder_of, server_default="")
    digest: Mapped[str]
    original_digest: Mapped[str | None]
    """For a page of a file with several, that file's. The page's own pixels are under `digest`."""
    split: Mapped[str | None]
    """Such as train, val or test, in lower case."""
    width: Mapped[int]
    height: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)
    deleted_at: Mapped[datetime | None]

    # What the current labels say, kept here so that lists need not read them.
    revision: Mapped[int] = mapped_column(default=0)
    latest_revision_id: Mapped[int | None]
    """The current `LabelRevision`. No foreign key, as the two tables would form a cycle."""
    labelled: Mapped[bool] = mapped_column(default=False)
    """Has any label, or is done."""
    label_count: Mapped[int] = mapped_column(default=0)
    boundary_count: Mapped[int] = mapped_column(default=0, server_default="0")
    """How many of those labels are people's boundaries, which say nothing of classes."""
    class_bits: Mapped[int] = mapped_column(BigInteger, default=0, server_default="0")
    """`image_keys.class_bits` of their classes, before later merges."""
    awaiting_done: Mapped[bool] = mapped_column(default=False)
    """Has boxes or tags, and neither it nor any rectangle of it is done."""
    done_at: Mapped[datetime | None]
    label_summary: Mapped[str] = mapped_column(default="{}", deferred=True)
    """JSON of `teachability.summarise`, before merges."""

    # Who works on it.
    state: Mapped[ImageState] = mapped_column(default="unlabelled")
    assignee_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    labelled_by_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    leased_by_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    leased_until: Mapped[datetime | None]
    wanted_at: Mapped[datetime | None]
    """When someone last opened it, or was about to."""

    # What the workers know.
    prepared: Mapped[bool] = mapped_column(default=False)
    prepare_error: Mapped[str | None]
    preparing_until: Mapped[datetime | None]
    """Until then, other workers leave it to the one that took it."""
    held_out: Mapped[bool] = mapped_column(default=False)
    usefulness: Mapped[float | None]
    """The queue gives higher values first."""
    doubt: Mapped[float | None]
    """How strongly the model disagrees with the labels."""
    doubt_note: Mapped[str | None]
    easiness: Mapped[float | None]
    """Of its current pseudo-label, if it has one."""


class ImageClass(Base):
    """How an image's current labels use a class, before later merges."""

    __tablename__ = "image_classes"

    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), primary_key=True)
    class_id: Mapped[int] = mapped_column(ForeignKey("classes.id"), primary_key=True, index=True)
    boxes: Mapped[int]
    masks: Mapped[int]
    scribbles: Mapped[int]


class UploadedFile(Base):
    """A file as the sender's computer knew it, so that a broken upload resumes without sending it again."""

    __tablename__ = "uploaded_files"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    modified: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    """Milliseconds since 1970."""
    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"))


class LabelRevision(Numbered):
    """One save, never changed afterwards."""

    __tablename__ = "label_revisions"

    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), index=True)
    revision: Mapped[int]
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=now)
    conflict: Mapped[bool] = mapped_column(default=False)
    """A draft that lost to another save. It was never current, and `revision` is the one it was based on."""
    label_count: Mapped[int] = mapped_column(default=0)
    done: Mapped[bool] = mapped_column(default=False)
    seconds: Mapped[float] = mapped_column(default=0)
    """Active time since the save before."""
    labels: Mapped[dict[str, Any]]


class Dismissal(Numbered):
    """A suggestion that a person turned down."""

    __tablename__ = "dismissals"

    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), index=True)
    class_id: Mapped[int] = mapped_column(ForeignKey("classes.id"))
    box: Mapped[list[float]] = mapped_column(JSON)


class Comment(Numbered):
    __tablename__ = "comments"

    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), index=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    x: Mapped[float]
    y: Mapped[float]
    text: Mapped[str]
    resolved: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)
