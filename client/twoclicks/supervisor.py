"""Keeps one worker process running for each queue."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Self

from sqlalchemy import delete
from sqlalchemy.exc import SQLAlchemyError

from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Worker
from twoclicks_core.workers import QUEUES, alive_queues, supervised_name

logger = logging.getLogger(__name__)

START_SECONDS = 30
LONGEST_PAUSE_SECONDS = 30


class Supervisor:
    """A context manager. Each worker holds a pipe from this process, and exits when it closes."""

    def __init__(self, settings: Settings, database: Database, *worker_options: str) -> None:
        self._database = database
        self._environment = os.environ | settings.as_environment()
        # -P keeps the current folder off the import path.
        self._command = [sys.executable, "-P", "-m", "twoclicks_worker", "--supervised", *worker_options]
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._failed: set[str] = set()
        self._stopping = threading.Event()
        self._starting = threading.Lock()
        self._threads = [
            threading.Thread(target=self._keep_running, args=[queue], daemon=True) for queue in QUEUES
        ]

    def __enter__(self) -> Self:
        for queue, thread in zip(QUEUES, self._threads, strict=True):
            self._forget(queue)
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._starting:
            self._stopping.set()
        for process in self._processes.values():
            process.kill()
        for thread in self._threads:
            thread.join()

    def wait_until_ready(self) -> None:
        """Wait for every worker to report in or fail, so that the first requests are not refused."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with self._database.read() as session:
                if alive_queues(session) | self._failed >= set(QUEUES):
                    return
            time.sleep(0.05)

    def _keep_running(self, queue: str) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            with self._starting:
                if self._stopping.is_set():
                    return
                process = subprocess.Popen(
                    [*self._command, queue], stdin=subprocess.PIPE, env=self._environment
                )
                self._processes[queue] = process
            started_at = time.monotonic()
            exit_code = process.wait()
            process.communicate()  # Closes the pipe.
            self._failed.add(queue)
            with suppress(SQLAlchemyError):
                self._forget(queue)
            # One that keeps dying is started again more and more slowly.
            ran_well = time.monotonic() - started_at > LONGEST_PAUSE_SECONDS
            pause = 0 if ran_well else min(2 * pause + 0.25, LONGEST_PAUSE_SECONDS)
            if not self._stopping.is_set():
                logger.warning("The %s worker stopped with code %d, and will start again.", queue, exit_code)

    def _forget(self, queue: str) -> None:
        """Take a dead worker off the list, so that calls fail now and not when its heartbeat lapses."""
        with self._database.write() as session:
            session.execute(delete(Worker).where(Worker.name == supervised_name(queue)))
