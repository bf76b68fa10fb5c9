"""Telling an outage, which passes, from a full disk and from a fault."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sqlalchemy import exc
from sqlalchemy.orm import Session

from twoclicks_core.blobs import NO_ROOM, StoreFullError, StoreUnavailableError
from twoclicks_core.errors import UnavailableError

if TYPE_CHECKING:
    from twoclicks_core.database import Database

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 600
PAUSE_SECONDS = 1
_DISK_FULL = "53100"
_PASSING = ("08", "25006", "25P03", "40", "53", "55P03", "57")
"""PostgreSQL's codes: connection, standby, dropped as idle, deadlock, resources, lock wait and shutdown."""


class DatabaseBusyError(UnavailableError):
    """A writer's turn did not come in time."""


def is_outage(error: BaseException) -> bool:
    if not isinstance(error, exc.DBAPIError):
        return isinstance(error, DatabaseBusyError | StoreUnavailableError | exc.TimeoutError)
    if isinstance(error.orig, sqlite3.Error):
        return _sqlite_code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    state: str | None = getattr(error.orig, "sqlstate", None)
    if state:
        return state != _DISK_FULL and state.startswith(_PASSING)
    return isinstance(error, exc.OperationalError | exc.InterfaceError)


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, exc.DBAPIError):
        # SQLite gives the second where it cannot grow the index of its log.
        is_full = _sqlite_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
        return is_full or getattr(error.orig, "sqlstate", None) == _DISK_FULL
    if isinstance(error, OSError):
        return error.errno in NO_ROOM
    return isinstance(error, StoreFullError)


def cannot_write(error: BaseException) -> bool:
    return is_outage(error) or is_disk_full(error)


def patiently[Result](
    action: Callable[[], Result], passes: Callable[[Exception], bool] = is_outage
) -> Result:
    """Call `action` again until an outage is over, or patience. A call that seems to fail may have worked."""
    deadline = None
    while True:
        try:
            return action()
        except Exception as error:
            if not passes(error) or (deadline and time.monotonic() > deadline):
                raise
            if deadline is None:
                deadline = time.monotonic() + PATIENCE_SECONDS
                logger.warning("Waiting for the database or the store (%s).", type(error).__name__)
        time.sleep(PAUSE_SECONDS)


def read_patiently[Result](database: Database, read: Callable[[Session], Result]) -> Result:
    def once() -> Result:
        with database.read() as session:
            return read(session)

    return patiently(once)


def write_patiently[Result](
    database: Database,
    change: Callable[[Session], Result],
    *,
    shared: bool = False,
    passes: Callable[[Exception], bool] = is_outage,
) -> Result:
    """`change` must be safe to repeat after it has been committed."""

    def once() -> Result:
        with database.write(shared=shared) as session:
            return change(session)

    return patiently(once, passes)


@contextmanager
def unless(passes: Callable[[Exception], bool]) -> Iterator[None]:
    """Drops an error that passes, for what the next try makes up for."""
    try:
        yield
    except Exception as error:
        if not passes(error):
            raise


def _sqlite_code(error: exc.DBAPIError) -> int:
    """Without the detail in its upper bits."""
    return int(getattr(error.orig, "sqlite_errorcode", 0)) & 0xFF
