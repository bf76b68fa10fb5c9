"""Which workers are alive. Each one keeps its row fresh."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core.tables import Worker, now

QUEUES = ("interactive", "background", "long")
HEARTBEAT_SECONDS = 4
SILENCE = timedelta(seconds=20)
"""A worker or a running job that has sent no heartbeat for this long is taken for dead."""


def is_alive(worker: Worker) -> bool:
    return now() - worker.seen_at < SILENCE


def alive_workers(session: Session) -> Sequence[Worker]:
    return session.scalars(select(Worker).where(Worker.seen_at > now() - SILENCE)).all()


def alive_names(session: Session, queue: str) -> set[str]:
    return {worker.name for worker in alive_workers(session) if queue in worker.queues}


def alive_queues(session: Session) -> set[str]:
    return {queue for worker in alive_workers(session) for queue in worker.queues}
