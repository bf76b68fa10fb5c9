"""Starting, watching and cancelling trainings."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import Field
from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from twoclicks_core.errors import InputError
from twoclicks_core.jobs import cancel
from twoclicks_core.recipes import Method, choose_recipe
from twoclicks_core.tables import Image, ImageClass, Job, JobLog, JobState, LabelClass
from twoclicks_core.workers import alive_queues
from twoclicks_server.deps import AdminJob, AdminProject, DatabaseDep, MemberJob, MemberProject, WorkersDep
from twoclicks_server.image_records import in_project
from twoclicks_server.schemas import Input, Output

router = APIRouter(tags=["jobs"])

MAX_QUEUED = 10
JOBS_LISTED = 100


class Training(Input):
    task: str = "semantic"
    method: str | None = None
    preset: str | None = None


class JobOut(Output):
    id: int
    project_id: int
    state: JobState
    phase: str
    progress: float = Field(description="From 0 to 1.")
    seconds_left: float | None
    error: str | None
    model_id: int | None
    options: dict[str, Any]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    waiting: str | None = Field(default=None, description="Why the job is not moving, in words.")


class LogLine(Output):
    at: datetime
    text: str


@router.post("/projects/{project_id}/trainings", status_code=202)
def start_training(
    project: AdminProject, body: Training, database: DatabaseDep, workers: WorkersDep
) -> JobOut:
    recipe = choose_recipe(body.task, body.method, body.preset)
    with database.write() as session:
        _check_labels_exist(session, project.id, recipe.method)
        queued = select(func.count()).where(Job.project_id == project.id, Job.state == "queued")
        if session.execute(queued).scalar_one() >= MAX_QUEUED:
            raise HTTPException(429, f"{MAX_QUEUED} trainings are waiting already. Cancel one, or try later.")
        options = {"task": recipe.task, "method": recipe.method.name, "preset": recipe.preset}
        job = Job(project_id=project.id, options=options)
        session.add(job)
        session.flush()
        [record] = describe_jobs(session, [job])
    workers.start_job(job.id)
    return record


@router.get("/projects/{project_id}/jobs")
def list_jobs(project: MemberProject, database: DatabaseDep) -> list[JobOut]:
    """The latest hundred, newest first."""
    query = select(Job).where(Job.project_id == project.id).order_by(Job.id.desc()).limit(JOBS_LISTED)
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


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job: AdminJob, database: DatabaseDep) -> JobOut:
    """Does nothing to a job that has ended."""
    with database.write() as session:
        cancel(session, job.id)
        return describe_jobs(session, [session.get_one(Job, job.id)])[0]


def describe_jobs(session: Session, jobs: Iterable[Job]) -> list[JobOut]:
    records = [JobOut.model_validate(job) for job in jobs]
    if unfinished := [record for record in records if record.state in ("queued", "running")]:
        no_worker = "long" not in alive_queues(session)
        busy = session.scalar(select(Job.id).where(Job.state == "running").limit(1))
        for record in unfinished:
            if no_worker:
                record.waiting = (
                    "No worker is alive to run this job. It goes on when one starts: "
                    "if none does, restart `twoclicks serve` and read its output."
                )
            elif busy and record.state == "queued":
                record.waiting = "Waiting for another job to finish."
    return records


def _check_labels_exist(session: Session, project_id: int, method: Method) -> None:
    """Refuse at once what the worker would refuse later."""
    query = (
        select(Image.id).join(ImageClass).join(LabelClass).where(in_project(project_id), ~LabelClass.archived)
    )
    if session.scalar(query.limit(1)) is None:
        raise InputError("There are no labels to learn from. Draw a box round a few objects, then train.")
    # Any label implies a tag.
    if "tags" not in method.kinds:
        readable = or_(*(getattr(ImageClass, kind) > 0 for kind in method.kinds))
        if session.scalar(query.where(readable).limit(1)) is None:
            raise InputError(
                f"The method {method.name} learns from {' and '.join(method.kinds)}, and there are none. "
                "Add some, or leave the method out."
            )
