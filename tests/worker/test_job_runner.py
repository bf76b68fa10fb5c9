"""Long workers with real processes and no broker, each on a machine of its own where the store allows."""

import errno
import os
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest
from sqlalchemy import exc, select

from tests.support import wait_for
from tests.support.service import has_exited
from tests.worker import shared_stand_ins
from tests.worker.rig import JobReader
from twoclicks_core import job_parts, jobs, outages
from twoclicks_core.blobs import StoreUnavailableError
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.tables import Job, Project
from twoclicks_core.workers import SILENCE
from twoclicks_worker import job_runner
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.job_errors import explain
from twoclicks_worker.job_process import perform
from twoclicks_worker.job_runner import JobRunner
from twoclicks_worker.job_sweeper import Sweeper
from twoclicks_worker.process import start_thread

TASKS = shared_stand_ins.__name__
SQUARES = {"squares": [number**2 for number in range(40)]}


class Rig(JobReader):
    def __init__(self, context, folder, monkeypatch):
        self.context, self.database, self.folder = context, context.database, folder
        self.runners, self._monkeypatch = [], monkeypatch

    def add_job(self, kind="predictions"):
        with self.database.write() as session:
            session.add(job := Job(project_id=1, kind=kind, options={"folder": str(self.folder)}))
        return job.id

    def claim(self, job_id):
        with self.database.write() as session:
            return jobs.claim(session, job_id)

    def start(self, name, role):
        """A worker that looks for work until there is none, and its process once that is at work."""
        before = set(self.folder.glob(f"{role}-*"))
        self._monkeypatch.setenv("TWOCLICKS_DATA", str(self.folder / name))
        self.runners.append(JobRunner(Context(self.context.settings, self.database, name), TASKS))
        start_thread(self.runners[-1].work)
        [marker] = wait_for(lambda: set(self.folder.glob(f"{role}-*")) - before)
        return psutil.Process(int(marker.name.partition("-")[2]))

    def open_gate(self, role):
        (self.folder / f"gate-{role}").touch()

    def made(self, role):
        return {int(path.name.rpartition("-")[2]) for path in self.folder.glob(f"made-{role}-*")}

    def log(self, job_id):
        return " ".join(super().log(job_id))


@pytest.fixture(scope="module")
def context(installation, tmp_path_factory):
    settings = installation.settings(tmp_path_factory.mktemp("runner"))
    with closing(Database(settings.database_url)) as database:
        database.migrate()
        with database.write() as session:
            session.add(Project(name="Numbers"))
        yield Context(settings, database)


@pytest.fixture
def rig(context, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    for name, value in context.settings.as_environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(job_runner, "SHUTDOWN_SECONDS", 0)
    monkeypatch.setattr(outages, "PAUSE_SECONDS", 0.01)
    yield (rig := Rig(context, tmp_path, monkeypatch))
    for runner in rig.runners:
        runner.hand_back()
    with rig.database.write() as session:
        for job_id in session.scalars(select(Job.id)).all():
            jobs.cancel(session, job_id)


def test_a_job_gets_all_results_in_order_from_helpers_of_which_one_is_killed(rig):
    job_id = rig.add_job()
    rig.start("first", "owner")
    rig.start("second", "helper").kill()
    wait_for(lambda: "The worker second stopped helping" in rig.log(job_id))
    helper = rig.start("third", "helper")
    rig.open_gate("helper")
    wait_for(lambda: has_exited(helper))
    rig.open_gate("owner")
    job = rig.job(job_id, state="done")
    assert (job.result, job.attempts, job.worker, job.share) == (SQUARES, 1, "first", None)
    assert len(rig.made("helper")) > 20
    assert rig.made("owner") == set(range(40)) - rig.made("helper")


def test_a_worker_that_stops_hands_its_job_back_and_the_helper_starts_it_again(rig):
    job_id = rig.add_job()
    processes = rig.start("first", "owner"), rig.start("second", "helper")
    rig.runners[0].hand_back()
    job = rig.job(job_id, state="running", worker="second")
    assert all(map(has_exited, processes))
    assert (job.attempts, job.interruptions) == (2, 0)


@pytest.mark.parametrize("installation", ["team"], indirect=True)
def test_a_job_outlasts_an_outage_of_the_database(rig, installation, monkeypatch):
    monkeypatch.setattr(job_runner, "HEARTBEAT_SECONDS", 0)
    name, job_id = rig.database.engine.url.database, rig.add_job()
    process = rig.start("first", "owner")
    installation.postgresql.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    installation.postgresql.execute(
        f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    )
    try:
        rig.open_gate("owner")
        time.sleep(5 * job_runner.CANCEL_CHECK_SECONDS)
        assert not has_exited(process)
    finally:
        installation.postgresql.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    job = rig.job(job_id, state="done")
    assert (job.result, job.attempts) == (SQUARES, 1)


def test_the_last_commit_takes_effect_once_if_its_acknowledgement_is_lost(rig, monkeypatch):
    job = RunningJob(rig.database, rig.claim(rig.add_job()))
    write, failures = rig.database.write, [outages.DatabaseBusyError("No answer.")]

    @contextmanager
    def unacknowledged(**options):
        with write(**options) as session:
            yield session
        if failures:
            raise failures.pop()

    monkeypatch.setattr(rig.database, "write", unacknowledged)
    job.commit(lambda session: (jobs.log(session, job.id, "Stored."), job.finish(session, None)))
    assert (rig.job(job.id).state, rig.log(job.id), failures) == ("done", "Stored.", [])


def test_an_outage_requeues_a_job_but_not_for_ever(rig):
    job_id = rig.add_job("training")
    while attempt := rig.claim(job_id):
        shared_stand_ins.ERRORS.append(StoreUnavailableError("The store is away."))
        perform(rig.context, TASKS, attempt)
    job = rig.job(job_id, state="failed")
    assert job.attempts == jobs.MAX_ATTEMPTS
    assert "the store did not answer" in job.error


def test_only_unbroken_silence_is_death(rig, monkeypatch):
    clock = [0]
    sweeper = Sweeper(rig.database, lambda: clock[0])
    alive, dead = rig.claim(rig.add_job()), rig.claim(rig.add_job())
    with rig.database.write() as session:
        job_parts.offer(session, alive, {}, 10)
        helper = job_parts.join(session, "gone")

    def watch(*quarters):
        """Sweep after each of these quarters of SILENCE, and say who is lost."""
        for passed in quarters:
            clock[0] += passed * SILENCE.total_seconds() / 4
            with rig.database.write() as session:
                alive.beat(session)
            sweeper.sweep()
        with rig.database.read() as session:
            return [who for who in (alive, dead, helper) if who.is_lost(session)]

    assert watch(0, 1, 1, 1, 100, 1, 1, 1) == []
    with monkeypatch.context() as patch:
        patch.setattr(rig.database, "write", lambda **_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            sweeper.sweep()
    assert watch(1, 1, 1, 1) == []
    assert watch(1) == [dead, helper]


def full_database():
    with closing(sqlite3.connect(":memory:")) as connection, pytest.raises(sqlite3.Error) as caught:
        connection.executescript("PRAGMA max_page_count = 1; CREATE TABLE labels (box)")
    return exc.OperationalError("CREATE TABLE", {}, caught.value)


def caused_by(cause, error):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "start"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "A disk is full."),
        (full_database(), "A disk is full."),
        (RuntimeError("CUDA out of memory. Tried to allocate 2 GiB"), "The job ran out of memory."),
        (
            ImportError("libtorch_cpu.so: failed to map segment from shared object"),
            "The job ran out of memory.",
        ),
        (caused_by(MemoryError(), InputError("It is not a model.")), "The job ran out of memory."),
        (InputError("out of memory.jpg: It is cut off."), "out of memory.jpg"),
    ],
)
def test_a_failure_is_explained_by_its_cause(error, start):
    assert explain(error).startswith(start)
