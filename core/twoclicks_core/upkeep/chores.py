"""Upkeep that one worker does for all, and only now and then."""

from collections.abc import Callable
from datetime import timedelta

from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.tables import Chore, now

REST_FACTOR = 100
"""A chore rests this many times as long as it took, so that a large store is listed rarely."""
LONGEST_REST = timedelta(days=7)


def rest_after(took: timedelta, least: timedelta) -> timedelta:
    return max(least, min(REST_FACTOR * took, LONGEST_REST))


def take_turn(
    database: Database,
    name: str,
    every: timedelta,
    chore: Callable[[], object],
    *,
    sooner: Callable[[Session, Chore], bool] = lambda *_: False,
) -> None:
    """Does the chore if it is due, or `sooner` says so, and no other worker has taken it.

    One that outlasts `every` may be started again beside itself, and must bear that.
    """

    def is_due(session: Session) -> bool:
        row = session.get(Chore, name)
        return row is None or row.due_at <= now() or sooner(session, row)

    with database.read() as session:
        if not is_due(session):
            return
    with database.write() as session:
        if not is_due(session):
            return
        session.merge(Chore(name=name, started_at=(started := now()), due_at=started + every))
    chore()
    with database.write() as session:
        session.merge(Chore(name=name, started_at=started, due_at=now() + rest_after(now() - started, every)))
