"""Takes jobs and parts back from workers that have died."""

import time
from collections.abc import Callable, Iterable
from datetime import datetime

from sqlalchemy import select, true
from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.job_parts import Helper
from twoclicks_core.jobs import Attempt
from twoclicks_core.tables import Job, JobHelper
from twoclicks_core.workers import SILENCE

Pulse = tuple[Attempt | Helper, datetime | None]


class Sweeper:
    """Dead is whoever's heartbeat has not changed during `SILENCE` of unbroken watching.

    So machines' clocks need not agree, and the time of an outage or a laptop's sleep counts against nobody.
    """

    def __init__(self, database: Database, clock: Callable[[], float] = time.monotonic) -> None:
        self._database, self._clock = database, clock
        self._since: dict[Pulse, float] = {}
        self._looked_at = clock()

    def sweep(self) -> None:
        """Call this every few seconds."""
        silence = SILENCE.total_seconds()
        # Kept only if this look ends well.
        since, self._since = self._since, {}
        # As a writer, it is held up by whatever holds up heartbeats.
        with self._database.write(shared=True) as session:
            pulses = _pulses(session)
        moment = self._clock()
        if moment - self._looked_at > silence / 2:
            since = {}
        since = {pulse: since.get(pulse, moment) for pulse in pulses}
        if dead := {pulse for pulse, first in since.items() if moment - first >= silence}:
            with self._database.write() as session:
                _take_back(session, [pulse for pulse in _pulses(session) if pulse in dead])
        self._since, self._looked_at = since, moment


def sweep_after(session: Session, worker: str) -> None:
    """Take back at once what a worker that is known to be dead had."""
    _take_back(session, _pulses(session, worker))


def _pulses(session: Session, worker: str | None = None) -> list[Pulse]:
    owners = select(Job.id, Job.attempts, Job.heartbeat_at).where(
        Job.state == "running", Job.worker == worker if worker else true()
    )
    helpers = select(Job.id, Job.attempts, JobHelper.id, JobHelper.heartbeat_at).join_from(JobHelper, Job)
    helpers = helpers.where(JobHelper.state != "failed", JobHelper.worker == worker if worker else true())
    return [
        *((Attempt(job_id, number), beat) for job_id, number, beat in session.execute(owners)),
        *(
            (Helper(Attempt(job_id, number), own), beat)
            for job_id, number, own, beat in session.execute(helpers)
        ),
    ]


def _take_back(session: Session, pulses: Iterable[Pulse]) -> None:
    for who, _ in pulses:
        if isinstance(who, Helper):
            who.fail(session, "It was killed or cut off.")
        else:
            who.requeue(session)
