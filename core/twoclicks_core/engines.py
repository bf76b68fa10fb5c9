"""All that differs between SQLite and PostgreSQL in how they connect, begin and wait."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, InvalidatePoolError
from sqlalchemy.pool import ConnectionPoolEntry

from twoclicks_core.errors import InputError
from twoclicks_core.names import storable
from twoclicks_core.statements import Statement

Purpose = Literal["look", "read", "shared", "write", "patient"]
"""Of a transaction. It is given as the execution option `purpose`."""

WAIT_SECONDS = 30
"""The longest wait for a lock, or for a connection from the pool."""
IDLE_SECONDS = 20
"""PostgreSQL drops a writer that is silent this long, before those that wait for it give up."""
_FRESH_SECONDS = 0.1
"""No server restarts this quickly, so a connection that was just used needs no test."""

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass(frozen=True)
class Backend:
    driver: str
    url_defaults: Mapping[str, str]
    pool: Mapping[str, Any]
    writers: int
    """How many threads of one process may be writing, or waiting in the database to."""
    on_connect: tuple[str, ...]
    begin: Mapping[Purpose, str]


# A transaction that reads before it asks for the write lock fails at once if another has written since.
_TAKE_LOCK = "BEGIN IMMEDIATE"
_SQLITE = Backend(
    driver="sqlite",
    url_defaults={},
    pool={"pool_size": 10, "max_overflow": 40, "connect_args": {"isolation_level": None}},
    writers=1,
    on_connect=(
        f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}",
        "PRAGMA journal_mode = WAL",
        "PRAGMA synchronous = FULL",
        "PRAGMA foreign_keys = ON",
    ),
    begin={"read": "BEGIN", "shared": _TAKE_LOCK, "write": _TAKE_LOCK, "patient": _TAKE_LOCK},
)
# A log would be a second copy, and SQLite says nothing if the disk fills as it moves that into the file.
_SCRATCH = replace(_SQLITE, on_connect=("PRAGMA journal_mode = OFF", "PRAGMA foreign_keys = ON"))

_MAY_IDLE = "SET LOCAL idle_in_transaction_session_timeout = 0"
_POSTGRESQL = Backend(
    driver="postgresql+psycopg",
    # Either end notices within half a minute that the other's machine is gone.
    url_defaults={
        "application_name": "twoclicks",
        "client_encoding": "utf8",
        "connect_timeout": "5",
        "keepalives_idle": "10",
        "keepalives_interval": "5",
        "keepalives_count": "3",
        "tcp_user_timeout": "25000",
    },
    # A worker seldom needs more than three, so three servers and a dozen workers fit the default of 100.
    pool={"pool_size": 5, "max_overflow": 5, "connect_args": {"autocommit": True}},
    writers=6,
    on_connect=(
        "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; "
        "SET tcp_user_timeout = 25000",
        f"SET lock_timeout = '{WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = '{IDLE_SECONDS}s'",
        # Its defaults suit long queries on spinning disks. Ours are short, and their indexes stay in memory.
        "SET jit = off; SET max_parallel_workers_per_gather = 0; SET random_page_cost = 1.1",
    ),
    begin={
        "read": f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_MAY_IDLE}",
        "shared": "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock_shared(1)",
        "write": "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1)",
        "patient": f"BEGIN ISOLATION LEVEL READ COMMITTED; {_MAY_IDLE}; SET LOCAL lock_timeout = 0; "
        "SELECT pg_advisory_xact_lock(1)",
    },
)

_BACKENDS = {
    "sqlite": _SQLITE,
    **dict.fromkeys(("postgres", "postgresql", "postgresql+psycopg"), _POSTGRESQL),
}


def open_engine(address: str, *, scratch: bool) -> tuple[Engine, Backend]:
    """Connects to nothing yet. The drivers begin no transactions themselves, so that `Backend.begin` can."""
    url, backend = _parse(address)
    if backend is _SQLITE:
        Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
        backend = _SCRATCH if scratch else backend
    engine = create_engine(
        url.set(drivername=backend.driver, query={**backend.url_defaults, **url.query}),
        hide_parameters=True,
        json_serializer=lambda value: storable(_to_json(value)),
        pool_timeout=WAIT_SECONDS,
        pool_use_lifo=True,
        **backend.pool,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        for statement in backend.on_connect:
            connection.execute(statement)

    begins = {purpose: Statement(text(sql)) for purpose, sql in backend.begin.items()}

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if statement := begins.get(connection.get_execution_options().get("purpose", "read")):
            statement.run(connection)

    if backend is _POSTGRESQL:
        _replace_stale_connections(engine)
    return engine, backend


def _replace_stale_connections(engine: Engine) -> None:
    """As `pool_pre_ping` does, but without a further round trip for each transaction of a busy server."""

    @event.listens_for(engine, "checkin")
    def note_use(_connection: Any, record: ConnectionPoolEntry) -> None:
        record.info["used_at"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def test(connection: Any, record: ConnectionPoolEntry, _proxy: object) -> None:
        if time.monotonic() - record.info.get("used_at", math.inf) > _FRESH_SECONDS:
            try:
                connection.execute("SELECT 1")
            except engine.dialect.loaded_dbapi.Error as error:
                # All the pool's older connections go too, or each would be waited for in turn.
                raise InvalidatePoolError from error


def _parse(address: str) -> tuple[URL, Backend]:
    try:
        url = make_url(address)
        return url, _BACKENDS[url.drivername]
    except ArgumentError, KeyError, ValueError:
        # Their text may quote the password.
        raise InputError(
            "TWOCLICKS_DATABASE_URL cannot be used. Give postgresql://USER:PASSWORD@HOST:PORT/NAME, with "
            "special characters percent-encoded, or leave it out for SQLite."
        ) from None
