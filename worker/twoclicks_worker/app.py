"""A Celery worker for one queue. It never forks: its pool is threads, or its own main thread."""

import logging
import os
import socket
from datetime import timedelta

from celery import Celery
from sqlalchemy import delete

from twoclicks_core.broker import BACKGROUND_STEP, RUN_JOB, create_celery
from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.errors import UserError
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Worker, now
from twoclicks_core.workers import HEARTBEAT_SECONDS, SILENCE, supervised_name
from twoclicks_worker.context import Context
from twoclicks_worker.interactive import register_interactive
from twoclicks_worker.job_runner import JobRunner
from twoclicks_worker.process import repeat
from twoclicks_worker.task_module import Tasks, load_tasks

logger = logging.getLogger(__name__)

INTERACTIVE_THREADS = 8
BACKGROUND_CHECK_SECONDS = 15
SWEEP_SECONDS = 2


def run_worker(queue: str, tasks_module: str, *, supervised: bool) -> None:
    settings = Settings()
    name = supervised_name(queue) if supervised else f"{queue}-{os.getpid()}@{socket.gethostname()}"
    context = Context(settings, Database(settings.database_url), name)
    workers = Workers(settings, context.database)
    celery = create_celery(settings)
    celery.set_default()  # Where Celery looks tasks up, in every thread.
    _start_heartbeat(context, queue)

    pool = {"pool_cls": "solo", "concurrency": 1, "prefetch_multiplier": 1}
    if queue == "interactive":
        register_interactive(celery, context, load_tasks(tasks_module))
        # Calls are short and they expire, so a prefetch limit could only make them wait.
        pool = {"pool_cls": "threads", "concurrency": INTERACTIVE_THREADS, "prefetch_multiplier": 0}
    elif queue == "background":
        _register_background(celery, context, load_tasks(tasks_module), workers)
    else:
        is_alone = supervised and settings.broker_url.startswith("folder:")
        _register_long(celery, JobRunner(context, tasks_module, workers), is_alone)

    celery.WorkController(
        hostname=name,
        queues=[queue],
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        **pool,
    ).start()


def _start_heartbeat(context: Context, queue: str) -> None:
    def beat() -> None:
        with context.database.write() as session:
            session.merge(Worker(name=context.name, queues=[queue], seen_at=now()))

    with context.database.write() as session:
        gone = (Worker.name == context.name) | (Worker.seen_at < now() - timedelta(days=1))
        session.execute(delete(Worker).where(gone))
        session.add(Worker(name=context.name, queues=[queue]))
    repeat(beat, HEARTBEAT_SECONDS)


def _register_background(celery: Celery, context: Context, tasks: Tasks, workers: Workers) -> None:
    def step() -> None:
        try:
            if tasks.background_step(context):
                workers.wake_background()
        except UserError as error:
            logger.warning("%s", error)

    celery.task(name=BACKGROUND_STEP, shared=False)(step)
    # This picks up after a restart, a failed step or a lost message.
    repeat(workers.wake_background, BACKGROUND_CHECK_SECONDS)


def _register_long(celery: Celery, runner: JobRunner, is_alone: bool) -> None:
    def run_job(job_id: int) -> None:
        runner.run(job_id)

    celery.task(name=RUN_JOB, shared=False)(run_job)
    if is_alone:
        # Whatever is marked as running died with the last worker, so there is no need to wait for silence.
        runner.sweep(timedelta(0))
    repeat(lambda: runner.sweep(SILENCE), SWEEP_SECONDS)
