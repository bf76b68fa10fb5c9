"""How a command opens an installation, and makes sure that its parts belong together."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Literal

from filelock import FileLock, Timeout
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from twoclicks_core import schema
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UnavailableError
from twoclicks_core.settings import Settings, load_settings

SCHEMA_CHECK_SECONDS = 1
UPGRADED = "A newer release of twoclicks has upgraded the database, so this one stops. Upgrade it too."


def load_service_settings(**options: Any) -> Settings:
    """Also makes the data folder, and all later files, for this user alone."""
    settings = load_settings(**options)
    os.umask(0o077)
    try:
        settings.data.mkdir(parents=True, exist_ok=True)
        # A folder that already holds something keeps the permissions that its owner gave it.
        if not any(settings.data.iterdir()):
            settings.data.chmod(0o700)
    except OSError as error:
        raise InputError(
            f"{settings.data} cannot be the data folder: {error.strerror}. Give --data a folder of your own."
        ) from None
    return settings


@contextmanager
def open_database(
    settings: Settings, migrate: Literal["always", "if unused", "never"] = "if unused"
) -> Iterator[Database]:
    """Only a server may migrate under others, as those of the older release then stop."""
    with closing(Database(settings.database_url)) as database:
        try:
            with opening_turn(settings):
                if (age := database.schema_age()) == "newer":
                    raise schema.NewerDataError
                if age == "older" and migrate == "always":
                    database.migrate()
                elif age == "older" and migrate == "if unused":
                    _migrate_if_unused(settings, database)
        except DBAPIError as error:
            fix = "Check that it is running, and TWOCLICKS_DATABASE_URL."
            if is_sqlite(settings):
                fix = f"Check {database.engine.url.database}, or restore it from a backup."
            cause = str(error.orig).partition("\n")[0]
            raise UnavailableError(f"The database cannot be opened ({cause}). {fix}") from None
        yield database


def _migrate_if_unused(settings: Settings, database: Database) -> None:
    if database.revision() is None:
        return database.migrate()
    if is_sqlite(settings):
        with suppress(Timeout), server_lock(settings).acquire(timeout=0):
            return database.migrate()
    raise UnavailableError(
        "The database is from an older release, whose servers may be using it, so it was left as it is. "
        "Stop them and start this release's `twoclicks serve`, which updates it."
    )


def server_lock(settings: Settings) -> FileLock:
    """The one server of an SQLite database holds it."""
    return FileLock(settings.data / "serve.lock")


def opening_turn(settings: Settings) -> FileLock:
    """Commands may start together, and SQLite does not wait its turn to switch to WAL."""
    return FileLock(settings.data / "migrate.lock")


def is_sqlite(settings: Settings) -> bool:
    return settings.database_url.startswith("sqlite")


def check_broker_url(settings: Settings, *, shared: bool) -> None:
    """`shared` is for a process that is of no use unless it hears from another."""
    scheme = settings.broker_url.partition("://")[0]
    if scheme not in ("folder", "redis", "rediss", "redis+socket"):
        raise InputError(
            "TWOCLICKS_BROKER_URL cannot be used. Give redis://:PASSWORD@HOST:PORT/NUMBER, "
            "or leave it out on a single machine."
        )
    if shared and scheme == "folder" and not is_sqlite(settings):
        raise InputError(
            "The database is PostgreSQL, but the broker is a folder that no other machine hears. "
            "Set TWOCLICKS_BROKER_URL to the same Redis for every server and worker."
        )


def was_upgraded(database: Database) -> bool:
    with suppress(SQLAlchemyError):
        return database.schema_age() == "newer"
    return False
