"""The long queue: runs each job in a fresh process, which gives all its memory back when it ends."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta

from twoclicks_core import jobs
from twoclicks_core.calls import Workers
from twoclicks_core.workers import HEARTBEAT_SECONDS
from twoclicks_worker.context import Context
from twoclicks_worker.job_process import MORE_MEMORY

CANCEL_CHECK_SECONDS = 0.2
SHUTDOWN_SECONDS = 1
SIGKILL = 9


class JobRunner:
    def __init__(self, context: Context, tasks_module: str, workers: Workers) -> None:
        self._context = context
        self._database = context.database
        self._tasks_module = tasks_module
        self._workers = workers
        self._busy = threading.Lock()

    def run(self, job_id: int) -> None:
        with self._busy:
            with self._database.write() as session:
                attempt = jobs.claim(session, job_id)
            if attempt is None:
                return
            with suppress(jobs.JobLostError):
                exit_code = self._watch(attempt)
                if exit_code < 0:
                    # If the whole service is being killed, this process is next, and the job must not fail.
                    time.sleep(SHUTDOWN_SECONDS)
                with self._database.write() as session:
                    attempt.fail(session, _explain_exit(exit_code))

    def sweep(self, silence: timedelta) -> None:
        """Requeue the jobs of dead workers, and send the next job again in case its message was lost.

        It waits until this worker is idle, so it never takes its own job for dead after a laptop has slept.
        """
        with self._busy:
            with self._database.read() as session:
                lost = jobs.silent_attempts(session, silence)
            for attempt in lost:
                with self._database.write() as session:
                    attempt.requeue(session)
            with self._database.read() as session:
                job_id = jobs.next_queued(session)
            if job_id is not None and not self._workers.waiting()["long"]:
                self._workers.start_job(job_id)

    def _watch(self, attempt: jobs.Attempt) -> int:
        """Run the attempt's process and return its exit code. A cancel kills it and raises JobLostError."""
        arguments = [self._context.name, self._tasks_module, str(attempt.job_id), str(attempt.number)]
        command = [sys.executable, "-P", "-m", "twoclicks_worker.job_process", *arguments]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
            try:
                beat_at = time.monotonic()
                while (exit_code := process.poll()) is None:
                    time.sleep(CANCEL_CHECK_SECONDS)
                    with self._database.read() as session:
                        if attempt.is_lost(session):
                            raise jobs.JobLostError
                    if time.monotonic() - beat_at > HEARTBEAT_SECONDS:
                        with self._database.write() as session:
                            attempt.beat(session)
                        beat_at = time.monotonic()
                return exit_code
            finally:
                process.kill()


def _explain_exit(exit_code: int) -> str:
    if exit_code == -SIGKILL:
        return f"The system killed the job, most likely because memory ran out. {MORE_MEMORY}"
    cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
    return (
        f"The job's process ended without a result ({cause}). See the server's log, then start the job again."
    )
