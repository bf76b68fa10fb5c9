"""The long queue: runs each job in a fresh process, which gives all its memory back when it ends.

It finds its work in the database, so a message only spares it the wait for its next look.
"""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core import job_parts, jobs
from twoclicks_core.job_parts import Helper
from twoclicks_core.jobs import Attempt
from twoclicks_core.outages import cannot_write, unless, write_patiently
from twoclicks_core.tables import Job
from twoclicks_core.workers import HEARTBEAT_SECONDS
from twoclicks_worker.context import Context
from twoclicks_worker.job_errors import explain, explain_exit
from twoclicks_worker.job_sweeper import Sweeper, sweep_after
from twoclicks_worker.process import repeat

LOOK_SECONDS = 0.5
CANCEL_CHECK_SECONDS = 0.2
SHUTDOWN_SECONDS = 1
HAND_BACK_SECONDS = 5

_IS_SHARING = (Job.state == "running") & Job.share.is_not(None)
_ANY_WORK = select(Job.id).where((Job.state == "queued") | _IS_SHARING).limit(1)


class JobRunner:
    """Has one process at a time: a job's own, or a helper of another worker's job."""

    def __init__(self, context: Context, tasks_module: str) -> None:
        self._name = context.name
        self._database = context.database
        self._tasks_module = tasks_module
        self._busy = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        """Look for work and for dead workers from now on."""
        # Whatever is marked as this worker's died with the last of its name.
        self._write(partial(sweep_after, worker=self._name))
        repeat(Sweeper(self._database).sweep, HEARTBEAT_SECONDS / 2)
        repeat(self.work, LOOK_SECONDS)

    def work(self) -> None:
        """Run queued jobs, oldest first, or else help with running ones, until there is nothing to do."""
        while self._take_on(self._find_work):
            pass

    def run(self, job_id: int) -> None:
        """Run this job, unless a worker has taken it already."""
        self._take_on(partial(self._claim, job_id))

    def run_claimed(self, attempt: Attempt) -> None:
        """For a job that was claimed as it was made, so that no other machine could take it."""
        self._take_on(lambda: attempt)

    def hand_back(self) -> None:
        """Give up the work in hand at no cost to its job, and take no more."""
        self._stopping.set()
        if self._busy.acquire(timeout=HAND_BACK_SECONDS):
            self._busy.release()

    def _take_on(self, find: Callable[[], Attempt | Helper | None]) -> bool:
        with self._busy, unless(cannot_write):
            # A claim whose acknowledgement is lost has no heartbeat, so it is swept.
            if not self._stopping.is_set() and (who := find()):
                self._write(self._watch(who))
                return True
        return False

    def _find_work(self) -> Attempt | Helper | None:
        while self._database.first(_ANY_WORK):
            with self._database.read() as session:
                job_id = jobs.next_queued(session)
                if job_id is None and job_parts.needing_help(session, self._name) is None:
                    break
            if who := self._claim(job_id) if job_id else self._join():
                return who
        return None

    def _claim(self, job_id: int) -> Attempt | None:
        with self._database.write(shared=True) as session:
            return jobs.claim(session, job_id, self._name)

    def _join(self) -> Helper | None:
        with self._database.write() as session:
            return job_parts.join(session, self._name)

    def _watch(self, who: Attempt | Helper) -> Callable[[Session], None]:
        """Run its process. What it returns records the end, unless that has been recorded already."""
        try:
            exit_code = self._run_process(who)
        except OSError as error:
            return partial(who.fail, error=explain(error))
        if exit_code is None:
            return who.hand_back
        # If the whole service is being killed, this process is next, and the job must not fail.
        if exit_code < 0 and self._stopping.wait(SHUTDOWN_SECONDS):
            return who.hand_back
        return partial(who.fail, error=explain_exit(exit_code))

    def _run_process(self, who: Attempt | Helper) -> int | None:
        """Its exit code, or None if it had to be killed: its work was taken away, or this worker stops."""
        attempt, own = (who.attempt, [who.id]) if isinstance(who, Helper) else (who, [])
        arguments = map(str, [self._name, self._tasks_module, attempt.job_id, attempt.number, *own])
        command = [sys.executable, "-P", "-m", "twoclicks_worker.job_process", *arguments]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
            try:
                beat_at = time.monotonic()
                while (exit_code := process.poll()) is None and not self._stopping.wait(CANCEL_CHECK_SECONDS):
                    with unless(cannot_write):
                        with self._database.read() as session:
                            if who.is_lost(session):
                                break
                        if time.monotonic() - beat_at > HEARTBEAT_SECONDS:
                            with self._database.write(shared=True) as session:
                                who.beat(session)
                            beat_at = time.monotonic()
                return exit_code
            finally:
                process.kill()

    def _write(self, change: Callable[[Session], None]) -> None:
        write_patiently(self._database, change, passes=cannot_write)
