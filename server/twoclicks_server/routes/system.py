"""What the service offers, and how its workers are."""

from dataclasses import asdict
from datetime import datetime

from fastapi import APIRouter, Request
from pydantic import Field
from sqlalchemy import select

from twoclicks_core.errors import UnavailableError
from twoclicks_core.jobs import busy_workers
from twoclicks_core.recipes import DETECTORS, METHODS, PRESETS, TASKS
from twoclicks_core.tables import Job, Worker
from twoclicks_core.workers import QUEUES, is_alive
from twoclicks_server.deps import SERVER_ADMIN_ONLY, DatabaseDep, WorkersDep
from twoclicks_server.routes.jobs import JOBS_LISTED, JobOut, describe_jobs
from twoclicks_server.schemas import Output

router = APIRouter(tags=["system"])


class Status(Output):
    workers_alive: dict[str, bool] = Field(description="For each queue.")
    note: str | None
    problem: str | None


class WorkerOut(Output):
    name: str
    queues: list[str]
    device: str
    note: str | None
    problem: str | None
    alive: bool = False
    job_id: int | None = Field(default=None, description="The job that it runs or helps with.")
    seen_at: datetime


class QueueLength(Output):
    name: str
    waiting: int | None = Field(description="Null while the broker cannot be reached.")


class System(Output):
    version: str
    workers: list[WorkerOut]
    queues: list[QueueLength]
    broker_problem: str | None
    jobs: list[JobOut] = Field(description="The latest hundred, newest first.")


class Choice(Output):
    name: str
    description: str


class TaskOut(Choice):
    presets: list[str]
    detectors: list[str]
    dense_crf: bool = Field(description="Whether a DenseCRF can refine its output.")


class MethodOut(Choice):
    tasks: list[str] = Field(description="One task. Another task's method of this name has its own entry.")
    kinds: list[str]


class Recipes(Output):
    tasks: list[TaskOut]
    presets: list[Choice]
    detectors: list[Choice]
    methods: list[MethodOut]


@router.get("/status")
def get_status(database: DatabaseDep) -> Status:
    with database.read() as session:
        alive = [
            worker for worker in session.scalars(select(Worker).order_by(Worker.name)) if is_alive(worker)
        ]
    return Status(
        workers_alive={queue: any(queue in worker.queues for worker in alive) for queue in QUEUES},
        note=next((worker.note for worker in alive if worker.note), None),
        problem=next((worker.problem for worker in alive if worker.problem), None),
    )


@router.get("/system", dependencies=[SERVER_ADMIN_ONLY])
def get_system(request: Request, database: DatabaseDep, workers: WorkersDep) -> System:
    try:
        waiting, problem = workers.waiting(), None
    except UnavailableError as error:
        waiting, problem = {}, str(error)
    queues = [QueueLength(name=name, waiting=waiting.get(name)) for name in QUEUES]
    with database.read() as session:
        rows = session.scalars(select(Worker).order_by(Worker.name)).all()
        jobs = describe_jobs(session, session.scalars(select(Job).order_by(Job.id.desc()).limit(JOBS_LISTED)))
        busy = busy_workers(session)
    records = [
        WorkerOut.model_validate(row).model_copy(
            update={"alive": is_alive(row), "job_id": busy.get(row.name)}
        )
        for row in rows
    ]
    return System(
        version=request.app.version, workers=records, queues=queues, broker_problem=problem, jobs=jobs
    )


@router.get("/recipes")
async def get_recipes() -> Recipes:
    return Recipes(
        tasks=[TaskOut(name=name, **asdict(task)) for name, task in TASKS.items()],
        presets=[Choice(name=name, description=text) for name, text in PRESETS.items()],
        detectors=[Choice(name=name, description=text) for name, text in DETECTORS.items()],
        methods=[
            MethodOut(name=name, description=method.description, tasks=[task], kinds=list(method.kinds))
            for task, methods in METHODS.items()
            for name, method in methods.items()
        ],
    )
