"""Keeps one worker process running for each queue."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Self

from sqlalchemy import ColumnElement, delete
from sqlalchemy.exc import SQLAlchemyError

from twoclicks.worker_names import reserve_names
from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Worker
from twoclicks_core.workers import QUEUES, alive_workers

logger = logging.getLogger(__name__)

START_SECONDS = 30
STOP_SECONDS = 4
"""How long a worker gets to hand its job back."""
LONGEST_PAUSE_SECONDS = 30


class Supervisor:
    """A context manager. Each worker holds a pipe from this process, and stops when it closes."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        *worker_options: str,
        queues: Sequence[str] = QUEUES,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._settings, self._database = settings, database
        self._environment = {**os.environ, **settings.as_environment(), **(environment or {})}
        # -P keeps the current folder off the import path.
        self._command = [sys.executable, "-P", "-m", "twoclicks_worker", *worker_options]
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._failed: set[str] = set()
        self._stopping = threading.Event()
        self._starting = threading.Lock()
        self._reservation = ExitStack()
        self._threads = {
            queue: threading.Thread(target=self._keep_running, args=[queue], daemon=True) for queue in queues
        }

    def __enter__(self) -> Self:
        self.names = self._reservation.enter_context(reserve_names(self._settings.data))
        self._forget(Worker.name.endswith(f".{self.names.ending}"))
        for thread in self._threads.values():
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._starting:
            self._stopping.set()
        for process in self._processes.values():
            if process.stdin:
                process.stdin.close()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))
        for process in self._processes.values():
            process.kill()
            process.wait()
        self._reservation.close()

    def wait_until_ready(self) -> None:
        """Wait for every worker to report in or fail, so that the first requests are not refused."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with suppress(SQLAlchemyError), self._database.read() as session:
                alive = {worker.name for worker in alive_workers(session)}
                if all(queue in self._failed or self.names.of(queue) in alive for queue in self._threads):
                    return
            time.sleep(0.05)

    def _keep_running(self, queue: str) -> None:
        name, pause = self.names.of(queue), 0.0
        command = [*self._command, "--name", name, "--folder", self.names.folder_id, queue]
        while not self._stopping.wait(pause):
            with self._starting:
                if self._stopping.is_set():
                    return
                process = subprocess.Popen(command, stdin=subprocess.PIPE, env=self._environment)
                self._processes[queue] = process
            started_at = time.monotonic()
            with process:  # Closes the pipe.
                exit_code = process.wait()
            self._failed.add(queue)
            self._forget(Worker.name == name)
            # One that keeps dying is started again more and more slowly.
            ran_well = time.monotonic() - started_at > LONGEST_PAUSE_SECONDS
            pause = 0 if ran_well else min(2 * pause + 0.25, LONGEST_PAUSE_SECONDS)
            # A signal to the whole group kills a worker that has only just started, and this process is next.
            if not self._stopping.wait(0.3):
                logger.warning("The %s worker stopped with code %d, and will start again.", queue, exit_code)

    def _forget(self, dead: ColumnElement[bool]) -> None:
        """Take dead workers off the list, so that calls fail now and not when their heartbeat lapses."""
        with suppress(SQLAlchemyError, UnavailableError), self._database.write(shared=True) as session:
            session.execute(delete(Worker).where(dead))
