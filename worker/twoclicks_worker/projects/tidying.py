"""What every worker does on the side. Work on the database and the store goes to one of them at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core.blobs import FolderStore
from twoclicks_core.errors import UnavailableError
from twoclicks_core.outages import is_disk_full, is_outage
from twoclicks_core.tables import Chore, Job, now
from twoclicks_core.upkeep.caches import SHARED_CACHES, remove_partial_files, room_wanted, trim_cache
from twoclicks_core.upkeep.chores import take_turn
from twoclicks_core.upkeep.collection import collect_unused, review_trash
from twoclicks_core.upkeep.machine import LOOK_EVERY, tidy_machine
from twoclicks_core.upkeep.pairing import RENEWAL_SECONDS, confirm_pairing
from twoclicks_core.upkeep.temporary_files import remove_old_live_models
from twoclicks_worker.context import Context
from twoclicks_worker.projects.leftovers import remove_leftovers, remove_local_folders

TIDY_SECONDS = 10

logger = logging.getLogger(__name__)


def tidy(context: Context) -> None:
    """Cheap when nothing is due. Otherwise it may take minutes, so give it a thread of its own."""
    settings, database, blobs = context.settings, context.database, context.blobs

    def is_cramped(_session: Session, chore: Chore) -> bool:
        return chore.started_at < now() - LOOK_EVERY and room_wanted(blobs) > 0

    def check_store() -> None:
        review_trash(database, blobs, confirm_pairing(database, blobs))

    def sweep_store() -> None:
        since = confirm_pairing(database, blobs)
        remove_old_live_models(database, blobs, since)
        collect_unused(database, blobs, since)
        if isinstance(blobs, FolderStore):
            remove_partial_files(blobs.root)

    with _apart():
        tidy_machine(settings)
        remove_local_folders(context)
    for cache in SHARED_CACHES:
        trim = partial(trim_cache, settings, blobs, cache)
        with _apart():
            try:
                take_turn(database, cache, LOOK_EVERY, trim, sooner=is_cramped)
            except Exception as error:
                if not is_disk_full(error):
                    raise
                trim()  # The database had no room to note whose turn it is.
    with _apart():
        take_turn(
            database,
            "leftovers",
            timedelta(hours=1),
            lambda: remove_leftovers(context),
            sooner=_has_job_ended,
        )
    with _apart():
        take_turn(database, "pairing", timedelta(seconds=RENEWAL_SECONDS), check_store)
    with _apart():
        take_turn(database, "sweep", timedelta(days=1), sweep_store)


def _has_job_ended(session: Session, chore: Chore) -> bool:
    # A moment earlier, as a job's end is committed a little after the time that it names.
    since = chore.started_at - timedelta(seconds=TIDY_SECONDS)
    return session.scalar(select(Job.id).where(Job.finished_at > since).limit(1)) is not None


@contextmanager
def _apart() -> Iterator[None]:
    """So that one that keeps failing cannot stop the others."""
    try:
        yield
    except UnavailableError as error:
        logger.warning("Tidying must wait. %s", error)
    except Exception as error:
        if not is_outage(error):
            logger.exception("Tidying failed, and will be tried again.")
