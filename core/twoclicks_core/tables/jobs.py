"""Jobs, and what they make."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import JSON, ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column

from twoclicks_core.tables.base import Base, JobKind, JobState, Numbered, now

_UNFINISHED_STATES: tuple[JobState, ...] = ("queued", "running")


class Job(Numbered):
    __tablename__ = "jobs"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True)
    kind: Mapped[JobKind] = mapped_column(default="training")
    options: Mapped[dict[str, Any]] = mapped_column(default=dict)
    state: Mapped[JobState] = mapped_column(default="queued", index=True)
    phase: Mapped[str] = mapped_column(default="Waiting to start")
    progress: Mapped[float] = mapped_column(default=0)
    seconds_left: Mapped[float | None]
    error: Mapped[str | None]
    model_id: Mapped[int | None]
    """No foreign key, as the two tables would form a cycle."""
    result: Mapped[dict[str, Any] | None]
    """What a job that is done has to say. "file" has the key, name and size of what it made to download."""
    journal: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    """How far it has come with changes that take many transactions. With one, it can only go forward."""
    attempts: Mapped[int] = mapped_column(default=0)
    interruptions: Mapped[int] = mapped_column(default=0, server_default="0")
    """The attempts that count towards giving up. One that a stopping worker hands back does not."""
    worker: Mapped[str | None]
    """The name of the worker that started its last attempt."""
    share: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    """What helpers need to know, while it has parts for them."""
    heartbeat_at: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    @property
    def has_ended(self) -> bool:
        return self.state not in _UNFINISHED_STATES


UNFINISHED = Job.state.in_(_UNFINISHED_STATES)


class JobLog(Numbered):
    __tablename__ = "job_logs"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), index=True)
    at: Mapped[datetime] = mapped_column(default=now)
    text: Mapped[str]


class JobHelper(Numbered):
    """A worker's process that works on parts of another worker's job."""

    __tablename__ = "job_helpers"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), index=True)
    worker: Mapped[str]
    state: Mapped[Literal["helping", "leaving", "failed"]] = mapped_column(String, default="helping")
    """A failed row stays only if the helper finished no part, so that its worker does not try again."""
    finished_parts: Mapped[int] = mapped_column(default=0)
    heartbeat_at: Mapped[datetime] = mapped_column(default=now)


class JobPart(Numbered):
    """The items from `start` to before `stop`, until the job's own process has their results."""

    __tablename__ = "job_parts"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), index=True)
    start: Mapped[int]
    stop: Mapped[int]
    state: Mapped[Literal["open", "returned", "taken", "done"]] = mapped_column(String, default="open")
    """What a failed helper has returned is for the job's own process alone."""
    helper_id: Mapped[int | None]
    """Who took it. None is the job's own process."""


class Model(Numbered):
    __tablename__ = "models"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), unique=True)
    task: Mapped[str]
    method: Mapped[str]
    preset: Mapped[str]
    dense_crf: Mapped[bool] = mapped_column(default=False)
    detector: Mapped[str | None]
    """None for the task semantic."""
    blob_key: Mapped[str]
    classes: Mapped[list[dict[str, Any]]]
    """[{id, name}], in the order of the model's indices 1 to n."""
    report: Mapped[dict[str, Any]]
    created_at: Mapped[datetime] = mapped_column(default=now)


class PseudoRun(Numbered):
    """One attempt at a job that makes pseudo-labels."""

    __tablename__ = "pseudo_runs"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"))
    method: Mapped[str]
    preset: Mapped[str]
    revision_id: Mapped[int]
    """The newest `LabelRevision.id` that it read."""
    finished_at: Mapped[datetime | None]


class PseudoLabel(Base):
    __tablename__ = "pseudo_labels"

    run_id: Mapped[int] = mapped_column(ForeignKey("pseudo_runs.id", ondelete="CASCADE"), primary_key=True)
    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), primary_key=True)
    easiness: Mapped[float]
    masks: Mapped[list[dict[str, Any]]]
    """[{class_id, rle}], before merges."""
    objects: Mapped[list[dict[str, Any]]] = mapped_column(default=list, server_default="[]")
    """The RLE of each box's part of `masks`."""
    unsure: Mapped[dict[str, Any]]
    """RLE"""


class Promotion(Numbered):
    """A stack for each project and task: the newest row is served, and a rollback removes it."""

    __tablename__ = "promotions"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True)
    task: Mapped[str]
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
