"""How a command opens an installation, and makes sure that its parts belong together."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from filelock import FileLock
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from twoclicks_core.blobs import image_key
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UnavailableError
from twoclicks_core.outages import is_disk_full
from twoclicks_core.settings import Settings, load_settings
from twoclicks_core.tables import Image
from twoclicks_core.upkeep.pairing import MARK_KEY, is_own_store, renew_pairing

SCHEMA_CHECK_SECONDS = 1
UPGRADED = "A newer release of twoclicks has upgraded the database, so this one stops. Upgrade it too."

_WRONG_STORE = (
    "The store is not the one that holds this database's images. Set TWOCLICKS_STORAGE as on the other "
    f"machines: one bucket, or one folder that they share. If you moved the store, move its {MARK_KEY} too."
)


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
def open_database(settings: Settings) -> Iterator[Database]:
    """Brought up to date."""
    with closing(Database(settings.database_url)) as database:
        try:
            with opening_turn(settings):
                database.migrate()
        except DBAPIError as error:
            fix = "Check that it is running, and TWOCLICKS_DATABASE_URL."
            if is_sqlite(settings):
                fix = f"Check {database.engine.url.database}, or restore it from a backup."
            cause = str(error.orig).partition("\n")[0]
            raise UnavailableError(f"The database cannot be opened ({cause}). {fix}") from None
        yield database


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


def check_store(settings: Settings, database: Database) -> None:
    """It changes nothing."""
    if is_own_store(database, settings.blobs):
        return
    newest = database.first(select(Image.digest).order_by(Image.id.desc()).limit(1))
    if not (newest and settings.blobs.exists(image_key(newest.digest))):
        raise InputError(_WRONG_STORE)


def mark_store(settings: Settings, database: Database) -> None:
    """Mark it as this database's, so that a process with another store can tell."""
    if not is_sqlite(settings):
        check_store(settings, database)
    try:
        renew_pairing(database, settings.blobs)
    except Exception as error:
        if not is_disk_full(error):  # People can still read and export.
            raise


def was_upgraded(database: Database) -> bool:
    with suppress(SQLAlchemyError):
        return database.schema_age() == "newer"
    return False
