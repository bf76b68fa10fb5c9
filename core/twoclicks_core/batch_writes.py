"""Changes that grow with a project. Every save waits for a write, so these take many short ones."""

import time
from collections.abc import Iterable, Iterator
from itertools import batched

from sqlalchemy import Delete, Update
from sqlalchemy.orm import InstrumentedAttribute

from twoclicks_core.database import Database

ROWS_A_WRITE = 500
_PAUSE_SECONDS = 0.025


def with_gaps[Batch](batches: Iterable[Batch]) -> Iterator[Batch]:
    """SQLite's waiting writers poll for the lock, so they need a gap between two writes to find it free."""
    for number, batch in enumerate(batches):
        if number:
            time.sleep(_PAUSE_SECONDS)
        yield batch


def write_in_batches(
    database: Database, change: Update | Delete, key: InstrumentedAttribute[int], ids: Iterable[int]
) -> None:
    """Applies `change` to the rows that have one of `ids` as their `key`."""
    for batch in with_gaps(batched(sorted(ids), ROWS_A_WRITE, strict=False)):
        with database.write() as session:
            session.connection().execute(change.where(key.in_(batch)))
