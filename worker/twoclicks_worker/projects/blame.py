"""Telling a fault of an image or a project, which is recorded, from one of their surroundings."""

from sqlalchemy.exc import SQLAlchemyError

from twoclicks_core.errors import UnavailableError
from twoclicks_core.outages import is_disk_full
from twoclicks_core.upkeep.pairing import is_own_store
from twoclicks_worker.context import Context


def raise_unless_fault(context: Context, error: Exception) -> None:
    """Raises if the database, the store or the disk is to blame, so that the work is tried again later."""
    if isinstance(error, UnavailableError | SQLAlchemyError) or is_disk_full(error):
        raise error
    # A share that is not mounted looks like one missing file after another.
    if not is_own_store(context.database, context.blobs):
        raise UnavailableError("The store has gone. Check TWOCLICKS_STORAGE, and that it is mounted.")
