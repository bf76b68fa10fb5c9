"""Real Celery workers, with stand-ins for the tasks' bodies."""

import os
from contextlib import contextmanager
from pathlib import Path

import psutil
from sqlalchemy import select

from tests.support import wait_for
from tests.support.service import has_exited
from twoclicks.supervisor import Supervisor
from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.tables import Job, JobLog, Project
from twoclicks_core.workers import QUEUES, alive_names


class JobReader:
    """For a rig with a `database`."""

    def job(self, job_id, **expected):
        """The job's row, once it has these values."""

        def matching():
            with self.database.read() as session:
                return session.scalar(select(Job).filter_by(id=job_id, **expected))

        return wait_for(matching)

    def log(self, job_id):
        with self.database.read() as session:
            return session.scalars(select(JobLog.text).filter_by(job_id=job_id).order_by(JobLog.id)).all()


class Rig(JobReader):
    def __init__(self, settings):
        self.settings, self.data = settings, settings.data
        self.database = Database(self.settings.database_url)
        self.database.migrate()
        self.workers = Workers(self.settings, self.database)
        with self.database.write() as session:
            session.add(Project(name="queues"))

    def add_job(self, do, send=True):
        with self.database.write() as session:
            session.add(job := Job(project_id=1, options={"do": do}))
        if send:
            self.workers.start_job(job.id)
        return job.id

    def job_process(self, job_id):
        self.job(job_id, phase="Fitting")
        return psutil.Process(int(self.log(job_id)[-1].removeprefix("process ")))

    def supervisor(self, *queues):
        paths = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
        return Supervisor(
            self.settings,
            self.database,
            *("--tasks", "tests.worker.stand_in_tasks"),
            queues=queues,
            environment={"PYTHONPATH": paths.rstrip(os.pathsep), "CELERY_BROKER_URL": "memory://"},
        )

    def worker_process(self, queue, supervisor=None):
        name = (supervisor or self.first).names.of(queue)
        children = psutil.Process().children()
        (process,) = (child for child in children if not has_exited(child) and name in child.cmdline())
        return process

    def alive(self, queue):
        with self.database.read() as session:
            return alive_names(session, queue)

    def record(self):
        return (self.data / "record").read_text().split()

    def open_gate(self):
        (self.data / "gate").touch()

    @contextmanager
    def running(self):
        """With one worker for each queue."""
        self.data.mkdir(exist_ok=True)
        with self.supervisor(*QUEUES) as self.first:
            self.first.wait_until_ready()
            yield self
        self.workers.close()
        self.database.close()
