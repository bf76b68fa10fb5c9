"""Which workers are alive. Each one keeps its row fresh."""

import socket
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core.tables import Worker, now

QUEUES = ("interactive", "background", "long")
HEARTBEAT_SECONDS = 4
SILENCE = timedelta(seconds=20)
"""A worker or a running job that has sent no heartbeat for this long is taken for dead."""


def supervised_name(queue: str) -> str:
    """`serve` has one worker for each queue, and a restarted one takes over the name of the last."""
    return f"{queue}@{socket.gethostname()}"


def is_alive(worker: Worker) -> bool:
    return now() - worker.seen_at < SILENCE


def alive_queues(session: Session) -> set[str]:
    served = session.scalars(select(Worker.queues).where(Worker.seen_at > now() - SILENCE))
    return {queue for queues in served for queue in queues}
