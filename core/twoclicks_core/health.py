"""Whether each part of an installation works. A check raises UnavailableError with the cause and the fix."""

from sqlalchemy.exc import DBAPIError

from twoclicks_core.blobs import BlobStore
from twoclicks_core.broker import JOB_QUEUE, create_celery, failures_of
from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.settings import Settings

_PROBE_KEY, _PROBE = "cache/probe", b"twoclicks"
_WRONG_AGE = {
    "older": "The database is empty or from an older release. Start `twoclicks serve`, which updates it.",
    "newer": "The database is from a newer release. Upgrade twoclicks on this machine.",
}


def check_database(database: Database) -> None:
    try:
        age = database.schema_age()
    except DBAPIError as error:
        raise UnavailableError(
            f"The database cannot be used ({_first_line(error.orig)}). "
            "Check that it is running, and TWOCLICKS_DATABASE_URL."
        ) from error
    if age in _WRONG_AGE:
        raise UnavailableError(_WRONG_AGE[age])


def check_broker(settings: Settings) -> None:
    with create_celery(settings) as celery, celery.connection_for_write() as connection:
        try:
            connection.ensure_connection(max_retries=0)
            connection.default_channel.queue_declare(JOB_QUEUE.name)
        except failures_of(connection) as error:
            raise UnavailableError(
                f"The broker cannot be used ({_first_line(error)}). "
                "Check that it is running, and TWOCLICKS_BROKER_URL."
            ) from error


def check_storage(blobs: BlobStore, *, always_write: bool = True) -> None:
    """A check that runs all day should not always write, as a bucket may keep every version."""
    try:
        if always_write or blobs.get(_PROBE_KEY) != _PROBE:
            blobs.put(_PROBE_KEY, _PROBE)
            blobs.get(_PROBE_KEY)
    except OSError as error:
        raise UnavailableError(
            f"The storage cannot be used ({_first_line(error)}). "
            "Check TWOCLICKS_STORAGE, and that twoclicks may write there and has room."
        ) from error


def _first_line(error: BaseException | None) -> str:
    return str(error).partition("\n")[0].rstrip(".")
