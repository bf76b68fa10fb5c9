"""Since when the database has known of every file that went into the store.

A new database on a full bucket, one put back to an earlier state, or a copy that shares the bucket, names too
few files. So a database judges only the files written while the two have been paired without a break.
"""

import logging
import uuid
from datetime import datetime

from pydantic import BaseModel, ValidationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from twoclicks_core.blobs import BlobStore
from twoclicks_core.database import Database
from twoclicks_core.tables import Pairing, now

MARK_KEY = "installation.json"

logger = logging.getLogger(__name__)


class _Mark(BaseModel):
    id: str
    checks: int


def pairing_id(session: Session) -> str | None:
    """It changes when a backup is restored, after which a row's id may stand for something else."""
    return session.scalar(select(Pairing.id))


def pair_anew(session: Session) -> Pairing:
    session.execute(delete(Pairing))
    session.add(pairing := Pairing(id=uuid.uuid4().hex, since=now(), checks=0))
    return pairing


def is_own_store(database: Database, blobs: BlobStore) -> bool:
    """False if the database has marked some other store. It changes nothing."""
    ours = _mark_due(database)
    return ours is None or ((mark := _read_mark(blobs)) is not None and mark.id == ours.id)


def renew_pairing(database: Database, blobs: BlobStore) -> datetime:
    """Marks the store, and says since when the two are paired: now, unless its mark was this database's."""
    mark = _read_mark(blobs)
    with database.write() as session:
        pairing = session.scalar(select(Pairing))
        if pairing and not pairing.checks:  # Just restored.
            pairing.since = now()
        elif not (pairing and mark and mark.id == pairing.id and mark.checks <= pairing.checks):
            pairing = pair_anew(session)
            if mark:
                logger.warning(
                    "The store was last used with another database, or a later state of this one. "
                    "The images and models that it holds now will never be collected."
                )
        pairing.checks += 1
    # A crash here leaves the store behind, which is allowed. The loop is for servers that start together.
    written = None
    while (due := _mark_due(database)) and due != written:
        blobs.put(MARK_KEY, (written := due).model_dump_json().encode())
    return pairing.since


def _mark_due(database: Database) -> _Mark | None:
    row = database.first(select(Pairing.id, Pairing.checks).where(Pairing.checks > 0))
    return _Mark(id=row.id, checks=row.checks) if row else None


def _read_mark(blobs: BlobStore) -> _Mark | None:
    try:
        return _Mark.model_validate_json(blobs.get(MARK_KEY) or b"")
    except ValidationError:
        return None
