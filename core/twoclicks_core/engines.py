"""All that differs between SQLite and PostgreSQL in how they connect, begin and wait."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from twoclicks_core.errors import InputError

Purpose = Literal["look", "read", "shared", "write", "patient"]
"""Of a transaction. It is given as the execution option `purpose`."""

WAIT_SECONDS = 30
"""The longest wait for a lock, or for a connection from the pool."""
IDLE_SECONDS = 20
"""PostgreSQL drops a writer that is silent this long, before those that wait for it give up."""


@dataclass(frozen=True)
class Backend:
    driver: str
    url_defaults: Mapping[str, str]
    pool: Mapping[str, Any]
    writers: int
    """How many threads of one process may be writing, or waiting in the database to."""
    on_connect: tuple[str, ...]
    begin: Mapping[Purpose, str]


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
    # A transaction that reads before it asks for the write lock fails at once if another has written since.
    begin={"read": "BEGIN"} | dict.fromkeys(("shared", "write", "patient"), "BEGIN IMMEDIATE"),
)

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
    pool={"pool_size": 5, "max_overflow": 5, "pool_pre_ping": True, "connect_args": {"autocommit": True}},
    writers=6,
    on_connect=(
        "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; "
        "SET tcp_user_timeout = 25000",
        f"SET lock_timeout = '{WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = '{IDLE_SECONDS}s'",
        # Compiling takes longer than any of our queries.
        "SET jit = off",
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


def open_engine(address: str) -> tuple[Engine, Backend]:
    """Connects to nothing yet. The drivers begin no transactions themselves, so that `Backend.begin` can."""
    url, backend = _parse(address)
    if backend is _SQLITE:
        Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        url.set(drivername=backend.driver, query={**backend.url_defaults, **url.query}),
        hide_parameters=True,
        pool_timeout=WAIT_SECONDS,
        pool_use_lifo=True,
        **backend.pool,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        for statement in backend.on_connect:
            connection.execute(statement)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if statement := backend.begin.get(connection.get_execution_options().get("purpose", "read")):
            connection.exec_driver_sql(statement)

    return engine, backend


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
