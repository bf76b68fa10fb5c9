"""What a task is given to work with."""

import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import update
from sqlalchemy.orm import Session

from twoclicks_core import jobs
from twoclicks_core.blobs import BlobStore
from twoclicks_core.database import Database
from twoclicks_core.outages import cannot_write, is_outage, read_patiently, unless, write_patiently
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Job, Worker

REPORT_SECONDS = 0.3
OUTAGE_REPORT_SECONDS = 10.0
"""Each try at a database that is away may take seconds, which the work should get."""


@dataclass(frozen=True, eq=False)
class Context:
    settings: Settings
    database: Database
    name: str = field(default_factory=lambda: f"{os.getpid()}@{socket.gethostname()}")
    """This worker's row."""

    @property
    def blobs(self) -> BlobStore:
        return self.settings.blobs

    def announce(self, **columns: Any) -> None:
        """Set `device`, `note`, `problem` or `rate` on this worker's row, for the page to show."""
        with unless(is_outage), self.database.write(shared=True) as session:
            session.execute(update(Worker).where(Worker.name == self.name).values(**columns))


class RunningJob:
    """One attempt at a job. `report` and `finish` raise JobLostError once it is cancelled: let that pass."""

    def __init__(self, database: Database, attempt: jobs.Attempt) -> None:
        row = read_patiently(database, lambda session: session.get_one(Job, attempt.job_id))
        self.id = row.id
        self.kind = row.kind
        self.project_id = row.project_id
        self.options = row.options
        self.journal = row.journal
        """As an earlier attempt left it."""
        self.attempt = attempt
        self._database = database
        self._phase = ""
        self._quiet_until = 0.0

    def report(self, phase: str, progress: float, seconds_left: float | None = None) -> None:
        """`progress` is 0 to 1 over the whole job. Cheap: most calls within a phase are dropped."""
        if phase == self._phase and time.monotonic() < self._quiet_until:
            return
        pause = OUTAGE_REPORT_SECONDS
        with unless(cannot_write), self._database.write(shared=True) as session:
            self.attempt.update(session, phase=phase, progress=progress, seconds_left=seconds_left)
            pause = REPORT_SECONDS
        self._phase, self._quiet_until = phase, time.monotonic() + pause

    def log(self, text: str) -> None:
        write_patiently(self._database, lambda session: jobs.log(session, self.id, text), shared=True)

    def keep_journal(self, session: Session, journal: dict[str, Any]) -> None:
        """In the transaction that makes a change. From the first, the job can only go forward."""
        self.attempt.update(session, journal=journal)

    def commit(
        self, change: Callable[[Session], object], passes: Callable[[Exception], bool] = is_outage
    ) -> None:
        """The job's last transaction, where `change` calls `finish`. It takes effect once, come what may."""
        write_patiently(
            self._database, lambda session: self.attempt.is_done(session) or change(session), passes=passes
        )

    def finish(self, session: Session, model_id: int | None, result: dict[str, Any] | None = None) -> None:
        """Mark the job done in the transaction that stores its result, so that both happen or neither."""
        self.attempt.finish(session, model_id, result)
