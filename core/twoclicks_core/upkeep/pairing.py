"""Since when the database has known of every file that went into the store.

A new database on a full bucket, one put back to an earlier state, or a copy that shares the bucket, names too
few files. So a database judges only the files written while the two have been paired without a break.
"""

import logging
import uuid
from datetime import datetime

from pydantic import BaseModel, ValidationError
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from twoclicks_core.blobs import BlobStore, image_key
from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.tables import Image, Model, Pairing, now

MARK_KEY = "installation.json"
RENEWAL_SECONDS = 600

logger = logging.getLogger(__name__)


class WrongStoreError(UnavailableError):
    def __init__(self, last_resort: str) -> None:
        super().__init__(
            "The store is not the one that this database was used with. Check that it is mounted, and that "
            f"TWOCLICKS_STORAGE is the same for every server, worker and command. {last_resort}"
        )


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


def is_paired(database: Database) -> bool:
    return _mark_due(database) is not None


def is_own_store(database: Database, blobs: BlobStore) -> bool:
    """False if the database has marked some other store. It changes nothing."""
    ours = _mark_due(database)
    return ours is None or ((mark := _read_mark(blobs)) is not None and mark.id == ours.id)


def check_store(database: Database, blobs: BlobStore) -> None:
    """Raises WrongStoreError unless it has the database's mark or its newest file. It changes nothing."""
    if is_own_store(database, blobs):
        return
    if (key := _newest_file(database)) is None:
        raise WrongStoreError("If the store is new, start `twoclicks serve` anew on it.")
    if not blobs.exists(key):
        raise WrongStoreError(
            f"If its files are lost for good, put an empty {MARK_KEY} in it and start `twoclicks serve` anew."
        )


def adopt_store(database: Database, blobs: BlobStore) -> None:
    """For a server's start. Any store will do if there is no file to lose, or its mark was emptied."""
    if _newest_file(database) and blobs.get(MARK_KEY) != b"":
        check_store(database, blobs)
    renew_pairing(database, blobs)


def confirm_pairing(database: Database, blobs: BlobStore) -> datetime:
    """Marking the empty folder under a share that is not mounted would make it pass for the store."""
    check_store(database, blobs)
    return renew_pairing(database, blobs)


def renew_pairing(database: Database, blobs: BlobStore) -> datetime:
    """Marks the store, and says since when the two are paired: now, unless its mark was this database's."""
    mark = _read_mark(blobs)
    with database.write() as session:
        pairing = session.scalar(select(Pairing))
        if pairing and not pairing.checks:  # Just restored, or its mark was never written.
            pairing.since = now()
        elif pairing and mark and mark.id == pairing.id and mark.checks <= pairing.checks:
            pairing.checks += 1
        else:
            pairing = pair_anew(session)
            if mark:
                logger.warning(
                    "The store was last used with another database, or a later state of this one. "
                    "The images and models that it holds now will never be collected."
                )
    if not pairing.checks:
        # Until the store has the new mark, the database must not ask for it.
        blobs.put(MARK_KEY, _Mark(id=pairing.id, checks=0).model_dump_json().encode())
        with database.write() as session:
            session.execute(update(Pairing).filter_by(id=pairing.id).values(checks=Pairing.checks + 1))
    # A crash here leaves the store behind, which is allowed. The loop is for servers that start together.
    written = None
    while (due := _mark_due(database)) and due != written:
        blobs.put(MARK_KEY, (written := due).model_dump_json().encode())
    return pairing.since


def _newest_file(database: Database) -> str | None:
    if image := database.first(select(Image.digest).order_by(Image.id.desc()).limit(1)):
        return image_key(image.digest)
    model = database.first(select(Model.blob_key).order_by(Model.id.desc()).limit(1))
    return model.blob_key if model else None


def _mark_due(database: Database) -> _Mark | None:
    row = database.first(select(Pairing.id, Pairing.checks).where(Pairing.checks > 0))
    return _Mark(id=row.id, checks=row.checks) if row else None


def _read_mark(blobs: BlobStore) -> _Mark | None:
    try:
        return _Mark.model_validate_json(blobs.get(MARK_KEY) or b"")
    except ValidationError:
        return None
