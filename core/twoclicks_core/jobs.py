"""A job's life. Its row is the truth, and every change is one conditional update.

So messages may be lost or doubled, and a process that is wrongly taken for dead can do no harm: it no longer
owns the row.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, and_, delete, select, update
from sqlalchemy.orm import Session

from twoclicks_core.tables import UNFINISHED, Job, JobHelper, JobLog, JobPart, JobState, now
from twoclicks_core.webhooks import announce_ending

MAX_ATTEMPTS = 5
WORKER_STOPPED = (
    "its worker stopped. The usual cause is that the machine or container runs out of memory. "
    "Give it more, then start the job again."
)
PARTLY_IMPORTED = "Part of the import is in the project. Run it again to add the rest."


class JobLostError(Exception):
    """The job was cancelled or given to another attempt, so this attempt must stop."""


@dataclass(frozen=True)
class Attempt:
    """The right to change a running job's row. What ends it does nothing if it has ended already."""

    job_id: int
    number: int

    @property
    def _owns_row(self) -> ColumnElement[bool]:
        return and_(Job.id == self.job_id, Job.attempts == self.number, Job.state == "running")

    def is_lost(self, session: Session) -> bool:
        """Whether the job was cancelled or given to another attempt, as opposed to ended by this one."""
        return self._state(session) in (None, "queued", "cancelled")

    def is_done(self, session: Session) -> bool:
        return self._state(session) == "done"

    def beat(self, session: Session) -> None:
        _update(session, self._owns_row, heartbeat_at=now())

    def hold(self, session: Session) -> bool:
        """Whether the job is running as this attempt. If so, it stays so until the transaction ends."""
        query = select(Job.id).where(self._owns_row).with_for_update(key_share=True)
        return session.scalar(query) is not None

    def update(self, session: Session, **columns: Any) -> None:
        """Raises JobLostError unless the job is still running as this attempt."""
        if not _update(session, self._owns_row, **columns):
            raise JobLostError

    def finish(self, session: Session, model_id: int | None, result: dict[str, Any] | None = None) -> None:
        if not _end(session, self._owns_row, "done", progress=1, model_id=model_id, result=result):
            raise JobLostError

    def fail(self, session: Session, error: str) -> None:
        """A job with a journal is tried again instead."""
        if session.scalar(select(Job.id).where(self._owns_row, Job.journal.is_not(None))):
            if self._try_again(session, error):
                return
            error += f" {PARTLY_IMPORTED}"
        self._give_up(session, error)

    def requeue(self, session: Session, cause: str = WORKER_STOPPED) -> None:
        """Let an interrupted job start again, unless it keeps being interrupted."""
        if not self._try_again(session):
            error = f"The job was interrupted {MAX_ATTEMPTS} times, the last time as {cause}"
            has_journal = session.scalar(select(Job.journal.is_not(None)).where(self._owns_row))
            self._give_up(session, f"{error} {PARTLY_IMPORTED}" if has_journal else error)

    def hand_back(self, session: Session) -> None:
        """For a worker that is told to stop, which is no fault of the job."""
        if _queue(session, self._owns_row):
            log(session, self.job_id, "Its worker was stopped, so the job will start again.")

    def _try_again(self, session: Session, *lines: str) -> bool:
        may = self._owns_row & (Job.interruptions < MAX_ATTEMPTS - 1)
        if queued := _queue(session, may, interruptions=Job.interruptions + 1):
            for line in (*lines, "The job was interrupted, and will start again."):
                log(session, self.job_id, line)
        return queued

    def _give_up(self, session: Session, error: str) -> None:
        if _end(session, self._owns_row, "failed", error=error):
            log(session, self.job_id, error)

    def _state(self, session: Session) -> JobState | None:
        return session.scalar(select(Job.state).where(Job.id == self.job_id, Job.attempts == self.number))


def claim(session: Session, job_id: int, worker: str | None = None) -> Attempt | None:
    """Start a queued job. Of any number of callers, one gets it."""
    number = session.scalar(
        update(Job)
        .where(Job.id == job_id, Job.state == "queued")
        .values(state="running", phase="Starting", attempts=Job.attempts + 1, worker=worker)
        .values(started_at=now(), heartbeat_at=now())
        .returning(Job.attempts)
    )
    return None if number is None else Attempt(job_id, number)


def cancel(session: Session, job_id: int) -> None:
    """End a queued or running job now, unless it has a journal. Its workers then stop their processes."""
    if _end(session, and_(Job.id == job_id, UNFINISHED, Job.journal.is_(None)), "cancelled"):
        log(session, job_id, "Cancelled.")


def log(session: Session, job_id: int, text: str) -> None:
    session.add(JobLog(job_id=job_id, text=text))


def next_queued(session: Session) -> int | None:
    return session.scalar(select(Job.id).where(Job.state == "queued").order_by(Job.id).limit(1))


def busy_workers(session: Session) -> dict[str, int]:
    """By the worker's name, the job that it runs or helps with."""
    owners = select(Job.worker, Job.id).where(Job.state == "running")
    helpers = select(JobHelper.worker, JobHelper.job_id).where(JobHelper.state != "failed")
    return {name: job_id for query in (helpers, owners) for name, job_id in session.execute(query) if name}


def drop_parts(session: Session, job_id: int) -> None:
    """Without its row, a helper can change nothing, and its worker stops it."""
    session.execute(delete(JobPart).where(JobPart.job_id == job_id))
    session.execute(delete(JobHelper).where(JobHelper.job_id == job_id))


def _end(session: Session, where: ColumnElement[bool], state: JobState, **columns: Any) -> bool:
    job_id = _stop(session, where, state=state, phase=state.capitalize(), finished_at=now(), **columns)
    if job_id:
        announce_ending(session, job_id)
    return bool(job_id)


def _queue(session: Session, where: ColumnElement[bool], **columns: Any) -> bool:
    return bool(_stop(session, where, state="queued", phase="Waiting to start again", progress=0, **columns))


def _stop(session: Session, where: ColumnElement[bool], **columns: Any) -> int | None:
    if job_id := _update(session, where, seconds_left=None, share=None, **columns):
        drop_parts(session, job_id)
    return job_id


def _update(session: Session, where: ColumnElement[bool], **columns: Any) -> int | None:
    """The id of the job that it changed."""
    return session.scalar(update(Job).where(where).values(**columns).returning(Job.id))
