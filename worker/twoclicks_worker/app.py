"""A worker for one queue: its heartbeat, and what it does with each message."""

import os
import socket
import threading
import time
from datetime import timedelta
from functools import partial

from celery import Task
from sqlalchemy import delete

from twoclicks_core.broker import BACKGROUND_STEP, JOB_QUEUE, RUN_JOB, wake_queue
from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.settings import load_settings
from twoclicks_core.tables import Worker, now
from twoclicks_core.workers import HEARTBEAT_SECONDS
from twoclicks_worker.consumers import start_consumers
from twoclicks_worker.context import Context
from twoclicks_worker.interactive import start_interactive
from twoclicks_worker.job_runner import JobRunner
from twoclicks_worker.process import Attempts, before_exit, repeat
from twoclicks_worker.projects.tidying import TIDY_SECONDS, tidy
from twoclicks_worker.task_module import Tasks, load_tasks

BACKGROUND_CHECK_SECONDS = 5
LISTED_FOR = timedelta(days=1)
"""How long a dead worker stays on the System page."""


def run_worker(queue: str, name: str, folder_id: str, tasks_module: str) -> None:
    settings = load_settings()
    context = Context(settings, Database(settings.database_url), name)
    _start_heartbeat(context, queue, folder_id)
    repeat(partial(tidy, context), TIDY_SECONDS)
    if queue == "interactive":
        start_interactive(context, load_tasks(tasks_module))
    elif queue == "background":
        _work_in_background(context, load_tasks(tasks_module))
    else:
        _start_long(context, tasks_module)
    threading.Event().wait()


def _start_heartbeat(context: Context, queue: str, folder_id: str) -> None:
    processor = f"{socket.gethostname()} {os.environ.get('CUDA_VISIBLE_DEVICES', '')}".strip()

    def beat(*, is_first: bool = False) -> None:
        with context.database.write(shared=not is_first) as session:
            if is_first:
                gone = (Worker.name == context.name) | (Worker.seen_at < now() - LISTED_FOR)
                session.execute(delete(Worker).where(gone))
            place = {"processor": processor, "folder": folder_id}
            session.merge(Worker(name=context.name, queues=[queue], seen_at=now(), **place))

    attempts = Attempts("Reporting in")
    while not attempts.make(partial(beat, is_first=True)):
        time.sleep(1)
    repeat(beat, HEARTBEAT_SECONDS)


def _work_in_background(context: Context, tasks: Tasks) -> None:
    """Never returns. It also looks for work unasked, so it needs no broker to get on."""
    workers, woken = Workers(context.settings, context.database), threading.Event()

    def wake(_task: Task) -> None:
        woken.set()

    def work() -> None:
        steps = 0
        while tasks.background_step(context):
            steps += 1
        if steps:  # A live model that another worker keeps may have more to learn now.
            workers.wake_background()

    start_consumers(context, wake_queue(context.name), {BACKGROUND_STEP: wake})
    attempts = Attempts("Background work")
    while True:
        woken.clear()
        if not attempts.make(work):
            time.sleep(1)  # Or each save would bring on the same failure.
        woken.wait(BACKGROUND_CHECK_SECONDS)


def _start_long(context: Context, tasks_module: str) -> None:
    runner = JobRunner(context, tasks_module)

    def run_job(_task: Task, job_id: int) -> None:
        runner.run(job_id)

    before_exit(runner.hand_back)
    runner.start()
    start_consumers(context, JOB_QUEUE, {RUN_JOB: run_job})
