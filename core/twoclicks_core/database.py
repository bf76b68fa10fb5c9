"""Short transactions, safe to run from several threads and processes."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from sqlalchemy import Connection, create_engine, event
from sqlalchemy.orm import Session


class Database:
    def __init__(self, url: str) -> None:
        self.engine = create_engine(url, pool_size=10, max_overflow=40)
        self._reader = self.engine
        self._writer = self.engine.execution_options(writes="alone")
        self._sharing_writer = self.engine.execution_options(writes="shared")
        if self.engine.dialect.name == "sqlite":
            Path(self.engine.url.database or "").parent.mkdir(parents=True, exist_ok=True)
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        else:
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")
            event.listen(self.engine, "begin", _begin_postgresql)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Sees one moment, and saves nothing. Rows that it loaded stay readable afterwards."""
        with Session(self._reader, autoflush=False) as session:
            yield session

    @contextmanager
    def write(self, *, shared: bool = False) -> Iterator[Session]:
        """Commits on exit. Writers take turns on every database, so keep it short and never nest it.

        On PostgreSQL, `shared` writers run beside one another. Each must lock the rows that it goes by.
        """
        writer = self._sharing_writer if shared else self._writer
        with Session(writer, expire_on_commit=False) as session, session.begin():
            yield session

    def migrate(self) -> None:
        """Bring the tables up to date, all at once or not at all."""
        # Alembic is slow to import, and workers never need it.
        from alembic import command
        from alembic.config import Config

        with self._writer.begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(files("twoclicks_migrations")).replace("%", "%%"))
            command.upgrade(config, "head")

    def close(self) -> None:
        self.engine.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads before it asks for the write lock fails at once if another has written since.
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
    )


def _begin_postgresql(connection: Connection) -> None:
    if writes := connection.get_execution_options().get("writes"):
        lock = "pg_advisory_xact_lock_shared" if writes == "shared" else "pg_advisory_xact_lock"
        connection.exec_driver_sql(f"SELECT {lock}(1)")
