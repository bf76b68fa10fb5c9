"""Who does which of a job's items. They are numbered, and parts are cut off the front of what is open.

Whatever changes parts first holds the job's row, so changes take turns and an old attempt can make none.
Each may be repeated, as its acknowledgement can be lost.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, select, update
from sqlalchemy.orm import Session

from twoclicks_core.jobs import Attempt, JobLostError, drop_parts, log
from twoclicks_core.tables import Job, JobHelper, JobPart, now

MAX_FAILED_HELPERS = 5
"""After this many have failed without finishing a part, no more join."""


@dataclass(frozen=True)
class Helper:
    """The right to take parts of an attempt. It has the methods by which a worker watches an attempt."""

    attempt: Attempt
    id: int

    def is_lost(self, session: Session) -> bool:
        return session.scalar(select(JobHelper.id).where(self._is_row)) is None

    def beat(self, session: Session) -> None:
        session.execute(update(JobHelper).where(self._is_row).values(heartbeat_at=now()))

    def gives_way(self, session: Session) -> bool:
        """Whether it should leave for a job that is queued. One helper leaves for each."""
        leaving = select(func.count()).where(JobHelper.state == "leaving", JobHelper.id != self.id)
        queued = select(func.count()).where(Job.state == "queued")
        if must_leave := session.execute(queued).scalar_one() > session.execute(leaving).scalar_one():
            session.execute(update(JobHelper).where(self._is_row).values(state="leaving"))
        return must_leave

    def hand_back(self, session: Session) -> None:
        """Leave, with any unfinished part open to all."""
        if self.attempt.hold(session):
            session.execute(update(JobPart).where(self._has_part).values(state="open"))
            session.execute(delete(JobHelper).where(self._is_row))

    def fail(self, session: Session, error: str) -> None:
        """What it was working on may be the cause, so no other helper gets that."""
        if self.attempt.hold(session) and (row := session.scalar(select(JobHelper).where(self._is_row))):
            session.execute(update(JobPart).where(self._has_part).values(state="returned"))
            log(
                session,
                row.job_id,
                f"The worker {row.worker} stopped helping, and the job goes on. Cause: {error}",
            )
            if row.finished_parts:
                session.delete(row)
            else:
                row.state = "failed"

    @property
    def _is_row(self) -> ColumnElement[bool]:
        return (JobHelper.id == self.id) & (JobHelper.state != "failed")

    @property
    def _has_part(self) -> ColumnElement[bool]:
        return _taken_by(self.attempt, self.id)


def offer(session: Session, attempt: Attempt, share: dict[str, Any], items: int) -> None:
    withdraw(session, attempt)
    attempt.update(session, share=share)
    session.add(JobPart(job_id=attempt.job_id, start=0, stop=items))


def withdraw(session: Session, attempt: Attempt) -> None:
    attempt.update(session, share=None)
    drop_parts(session, attempt.job_id)


def needing_help(session: Session, worker: str) -> Attempt | None:
    """Of those with more open items than helpers, the one with the fewest helpers."""
    helpers = select(func.count()).where(JobHelper.job_id == Job.id)
    working = helpers.where(JobHelper.state != "failed").scalar_subquery()
    failed = helpers.where(JobHelper.state == "failed")
    query = select(Job.id, Job.attempts).where(
        Job.state == "running",
        _open_items(Job.id).scalar_subquery() > working,
        failed.scalar_subquery() < MAX_FAILED_HELPERS,
        failed.where(JobHelper.worker == worker).scalar_subquery() == 0,
    )
    row = session.execute(query.order_by(working, Job.id).limit(1)).first()
    return Attempt(*row) if row else None


def join(session: Session, worker: str) -> Helper | None:
    """Not for a shared write."""
    if (attempt := needing_help(session, worker)) is None:
        return None
    session.add(row := JobHelper(job_id=attempt.job_id, worker=worker))
    session.flush()
    return Helper(attempt, row.id)


def take(session: Session, who: Attempt | Helper, most: int, in_hand: Collection[int]) -> JobPart | None:
    """The next part, if one is left. `in_hand` has the ids of the unfinished parts that the caller knows."""
    attempt, helper_id = _hold(session, who)
    if missed := session.scalar(
        select(JobPart).where(_taken_by(attempt, helper_id), JobPart.id.not_in(in_hand))
    ):
        return missed
    if isinstance(who, Helper) and who.gives_way(session):
        return None
    free = JobPart.state.in_(["open"] if helper_id else ["open", "returned"])
    query = select(JobPart).where(JobPart.job_id == attempt.job_id, free)
    if (rest := session.scalar(query.order_by(JobPart.start).limit(1))) is None:
        return None
    working = select(func.count()).where(JobHelper.job_id == attempt.job_id, JobHelper.state == "helping")
    if helpers := session.execute(working).scalar_one():
        # Parts shrink towards the end, so that all workers finish together.
        left = session.scalar(_open_items(attempt.job_id)) or 0
        most = min(most, max(1, left // (2 * (helpers + 1))))
    stop = min(rest.start + most, rest.stop)
    # A new row, so that its id names results that no earlier holder of these items can write.
    part = JobPart(job_id=rest.job_id, start=rest.start, stop=stop, state="taken", helper_id=helper_id)
    session.add(part)
    if stop == rest.stop:
        session.delete(rest)
    else:
        rest.start = stop
    session.flush()
    return part


def finish(session: Session, who: Attempt | Helper, part_id: int) -> None:
    """Call this once its results are in the store."""
    attempt, helper_id = _hold(session, who)
    session.execute(
        update(JobPart).where(_taken_by(attempt, helper_id), JobPart.id == part_id).values(state="done")
    )
    if helper_id:
        row = update(JobHelper).where(JobHelper.id == helper_id)
        session.execute(row.values(finished_parts=JobHelper.finished_parts + 1))


def finished(session: Session, attempt: Attempt, start: int) -> list[JobPart]:
    """In order, from the item `start` on."""
    if attempt.is_lost(session):
        raise JobLostError
    query = select(JobPart).filter_by(job_id=attempt.job_id, state="done").where(JobPart.start >= start)
    return list(session.scalars(query.order_by(JobPart.start)))


def forget(session: Session, attempt: Attempt, stop: int) -> None:
    """The job's own process has all results before the item `stop`."""
    _hold(session, attempt)
    session.execute(delete(JobPart).where(JobPart.job_id == attempt.job_id, JobPart.stop <= stop))


def _hold(session: Session, who: Attempt | Helper) -> tuple[Attempt, int | None]:
    attempt, helper_id = (who.attempt, who.id) if isinstance(who, Helper) else (who, None)
    if not attempt.hold(session) or (helper_id and who.is_lost(session)):
        raise JobLostError
    return attempt, helper_id


def _taken_by(attempt: Attempt, helper_id: int | None) -> ColumnElement[bool]:
    return (JobPart.job_id == attempt.job_id) & (JobPart.state == "taken") & (JobPart.helper_id == helper_id)


def _open_items(job_id: object) -> Select[int]:
    return select(func.sum(JobPart.stop - JobPart.start)).where(
        JobPart.job_id == job_id, JobPart.state == "open"
    )
