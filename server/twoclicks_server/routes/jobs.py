"""Starting, watching and cancelling jobs."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache, partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.jobs import cancel
from twoclicks_core.label_store import project_problems
from twoclicks_core.recipes import Recipe, choose_recipe
from twoclicks_core.staged_uploads import DOWNLOAD_LIFE
from twoclicks_core.tables import Job, JobKind, JobLog, JobState, now
from twoclicks_core.workers import SILENCE, alive_names
from twoclicks_server import file_responses
from twoclicks_server.access import guard
from twoclicks_server.deps import (
    AdminProject,
    BlobsDep,
    CurrentUser,
    DatabaseDep,
    MemberJob,
    MemberProject,
    WorkersDep,
    require_role,
    role_in,
)
from twoclicks_server.file_responses import Download
from twoclicks_server.schemas import Input, Output

router = APIRouter(tags=["jobs"])

MAX_QUEUED = 10
JOBS_LISTED = 100
_REVIEWERS_KINDS: tuple[JobKind, ...] = ("preview", "import", "export", "predictions")


class RecipeOptions(Input):
    method: str | None = None
    preset: str | None = None
    dense_crf: bool = Field(default=False, description="Refine every mask with a DenseCRF.")


class Training(RecipeOptions):
    task: str = "semantic"
    detector: str | None = Field(default=None, description="For the tasks boundary and edges.")


class LabelProblem(Output):
    text: str
    blocking: bool = Field(description="Nothing can be learnt, so a job is refused. Else it is a warning.")


class Readiness(Output):
    problems: list[LabelProblem]


class JobOut(Output):
    id: int
    project_id: int
    kind: JobKind
    state: JobState
    phase: str
    progress: float = Field(description="From 0 to 1.")
    seconds_left: float | None
    error: str | None
    model_id: int | None
    options: dict[str, Any]
    result: dict[str, Any] | None = Field(description="By kind. With `file`, the job has a download.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    cancellable: bool = Field(
        default=False, description="Not once it has ended, or in an import's last step."
    )
    waiting: str | None = Field(default=None, description="Why the job is not moving, in words.")


class LogLine(Output):
    at: datetime
    text: str


@guard
def _starters_job(job: MemberJob, user: CurrentUser, database: DatabaseDep) -> Job:
    with database.read() as session:
        role = role_in(session, user, job.project_id)
    require_role(role, "reviewer" if job.kind in _REVIEWERS_KINDS else "admin")
    return job


StartersJob = Annotated[Job, Depends(_starters_job)]
"""For those who may start such a job."""


@router.post("/projects/{project_id}/trainings", status_code=202)
def start_training(
    project: AdminProject, body: Training, database: DatabaseDep, workers: WorkersDep
) -> JobOut:
    return start_job(database, workers, project.id, "training", choose_recipe(**body.model_dump()))


@router.get("/projects/{project_id}/readiness")
def get_readiness(
    project: MemberProject,
    database: DatabaseDep,
    task: str = "semantic",
    method: str | None = None,
    kind: Literal["training", "pseudo_labels"] = "training",
) -> Readiness:
    """Where the project's labels cannot teach the task's method, and what to add.

    Pseudo-labels are made of the val and test splits too, which a training leaves out.
    """
    recipe = choose_recipe(task, method)
    with database.read() as session:
        problems = project_problems(session, project.id, recipe, hold_back=kind == "training")
    return Readiness(problems=[LabelProblem.model_validate(problem) for problem in problems])


@router.get("/projects/{project_id}/jobs")
def list_jobs(
    project: MemberProject, database: DatabaseDep, kind: Annotated[list[JobKind] | None, Query()] = None
) -> list[JobOut]:
    """The latest hundred, newest first. `kind` may be given several times."""
    query = select(Job).where(Job.project_id == project.id).order_by(Job.id.desc()).limit(JOBS_LISTED)
    if kind:
        query = query.where(Job.kind.in_(set(kind)))
    with database.read() as session:
        return describe_jobs(session, session.scalars(query))


@router.get("/jobs/{job_id}")
def get_job(job: MemberJob, database: DatabaseDep) -> JobOut:
    with database.read() as session:
        return describe_jobs(session, [job])[0]


@router.get("/jobs/{job_id}/log")
def get_job_log(job: MemberJob, database: DatabaseDep) -> list[LogLine]:
    query = select(JobLog).where(JobLog.job_id == job.id).order_by(JobLog.id)
    with database.read() as session:
        return [LogLine.model_validate(line) for line in session.scalars(query)]


@router.get("/jobs/{job_id}/download", response_class=Download)
def download(request: Request, job: StartersJob, blobs: BlobsDep) -> Download:
    """The file that the job made, for those who may start such a job."""
    if job.state != "done":
        raise HTTPException(409, f"Job {job.id} is {job.state}. Only a job that is done has a file.")
    file = (job.result or {}).get("file")
    reply = file_responses.download(request, blobs, file["key"], file["name"]) if file else None
    if reply is None:
        raise HTTPException(
            404,
            f"Job {job.id} has no file. Files are kept for {DOWNLOAD_LIFE.days} days: start the job again.",
        )
    return reply


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job: StartersJob, database: DatabaseDep) -> JobOut:
    """For those who may start such a job. Does nothing to one that has ended."""
    with database.write() as session:
        cancel(session, job.id)
        [record] = describe_jobs(session, [job := session.get_one(Job, job.id)])
    if not job.has_ended:
        raise HTTPException(409, "The import is in its last step, which cannot be cancelled. It ends soon.")
    return record


def start_job(database: Database, workers: Workers, project_id: int, kind: JobKind, recipe: Recipe) -> JobOut:
    check_labels_teach(database, project_id, recipe, hold_back=kind == "training")
    options = {
        "task": recipe.task,
        "method": recipe.method.name,
        "preset": recipe.preset,
        "dense_crf": recipe.dense_crf,
        "detector": recipe.detector,
    }
    return queue_job(database, workers, project_id, kind, options)


def check_labels_teach(database: Database, project_id: int, recipe: Recipe, *, hold_back: bool) -> None:
    """Refuses at once what the worker would refuse later."""
    with database.read() as session:
        problems = project_problems(session, project_id, recipe, hold_back=hold_back)
    if blocking := [problem.text for problem in problems if problem.blocking]:
        raise InputError(" ".join(blocking))


def queue_job(
    database: Database, workers: Workers, project_id: int, kind: JobKind, options: dict[str, Any]
) -> JobOut:
    with database.write() as session:
        queued = select(func.count()).where(Job.project_id == project_id, Job.state == "queued")
        if session.execute(queued).scalar_one() >= MAX_QUEUED:
            raise HTTPException(429, f"{MAX_QUEUED} jobs are waiting already. Cancel one, or try later.")
        job = Job(project_id=project_id, kind=kind, options=options)
        session.add(job)
        session.flush()
        [record] = describe_jobs(session, [job])
    workers.start_job(job.id)
    return record


def describe_jobs(session: Session, jobs: Iterable[Job]) -> list[JobOut]:
    records = []
    workers = cache(partial(alive_names, session, "long"))
    for job in jobs:
        records.append(record := JobOut.model_validate(job))
        if not job.has_ended:
            record.cancellable = job.journal is None
            record.waiting = _why_waiting(session, job, workers())
    return records


def _why_waiting(session: Session, job: Job, workers: set[str]) -> str | None:
    is_silent = job.heartbeat_at is not None and now() - job.heartbeat_at > SILENCE
    if job.state == "running" and not is_silent:
        return None
    if not workers:
        return (
            "No worker is alive to run this job. It goes on when one starts: "
            "if none does, read the output of `twoclicks serve` or `twoclicks worker`."
        )
    if job.state == "running":
        return "Its worker has stopped answering. Unless that comes back, the job starts again on another."
    # A worker that only helps with a job leaves it for a queued one.
    busy = session.scalars(select(Job.worker).where(Job.state == "running"))
    free = len(workers - set(busy))
    ahead = select(func.count()).where(Job.state == "queued", Job.id < job.id)
    return "Waiting for another job to finish." if session.execute(ahead).scalar_one() >= free else None
