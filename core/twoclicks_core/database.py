"""Short transactions, safe to run from several threads and processes."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, get_args

from sqlalchemy import Connection, Executable
from sqlalchemy.orm import Session

from twoclicks_core import schema
from twoclicks_core.engines import WAIT_SECONDS, Purpose, open_engine
from twoclicks_core.outages import DatabaseBusyError
from twoclicks_core.statements import PlainRow, Statement

write_check: ContextVar[Callable[[Connection], None] | None] = ContextVar("write_check", default=None)
"""Each `write` calls it once it has its turn, as anything may have changed while it waited."""


class Database:
    def __init__(self, url: str, *, scratch: bool = False) -> None:
        """A `scratch` SQLite database is one file at all times. Discard it after any failed write."""
        self.engine, backend = open_engine(url, scratch=scratch)
        self._engines = {
            purpose: self.engine.execution_options(purpose=purpose) for purpose in get_args(Purpose)
        }
        # SQLite's own wait polls, and on PostgreSQL waiting writers would leave no connection for readers.
        self._turns = threading.Semaphore(backend.writers)

    def first(self, query: Executable | Statement, parameters: Mapping[str, Any] | None = None) -> PlainRow:
        """One query's first row of plain columns, or None, for far less than a transaction costs."""
        with self._engines["look"].connect() as connection:
            if isinstance(query, Statement):
                return next(iter(query.run(connection, **parameters or {})), None)
            return connection.execute(query, parameters).first()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Sees one moment, for as long as it likes, and saves nothing. Rows that it loaded stay readable.

        A query with the execution option `yield_per` is streamed.
        """
        with Session(self._engines["read"], autoflush=False) as session:
            yield session

    @contextmanager
    def write(self, *, shared: bool = False, patient: bool = False) -> Iterator[Session]:
        """Commits on exit. Writers take turns on every database, so keep it short and never nest it.

        On PostgreSQL, `shared` writers run beside one another. Each must lock the rows that it goes by:
        images in the order of their ids, and a project or job only after its images. A writer that pauses
        for `IDLE_SECONDS` is taken for frozen and loses its work, unless it is `patient`, as a restore is.
        """
        engine = self._engines["patient" if patient else "shared" if shared else "write"]
        with self._turn(), Session(engine, expire_on_commit=False) as session, session.begin():
            if check := write_check.get():
                check(session.connection())
            yield session

    @contextmanager
    def write_quickly(self) -> Iterator[Connection]:
        """A shared write for `Statement`s, with no `write_check`. A session would double a save's cost."""
        with self._turn(), self._engines["shared"].connect() as connection, connection.begin():
            yield connection

    def revision(self) -> str | None:
        """None if it has no tables yet."""
        with self.read() as session:
            return schema.stored_revision(session.connection())

    def schema_age(self) -> schema.SchemaAge:
        """Of the tables, against this release. A database with none is older."""
        return schema.age_of(self.revision())

    def migrate(self) -> None:
        """Bring the tables up to date, all at once or not at all. Raises NewerDataError."""
        if self.schema_age() != "current":
            with self.write(patient=True) as session:
                schema.upgrade(session.connection())

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._turns.acquire(timeout=WAIT_SECONDS):
            raise DatabaseBusyError("The database is busy with a long change. Try again in a moment.")
        try:
            yield
        finally:
            self._turns.release()
