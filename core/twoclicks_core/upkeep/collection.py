"""Collects the images and models that no row names, such as those of an upload that was cut short.

An upload may find a file present, and name it just after it was judged unused. So a file is never simply
deleted: it waits in the trash, from which it is put back if a row has come to name it.
"""

import logging
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import batched, chain

from sqlalchemy import select, union
from sqlalchemy.orm import Session

from twoclicks_core.blobs import BlobStore, Entry, image_key
from twoclicks_core.database import Database
from twoclicks_core.tables import Image, Job, Model, now

GRACE = timedelta(days=1)
TRASH_LIFE = timedelta(days=7)
CLOCK_ERROR = timedelta(hours=1)
"""Between the store and a worker. It also covers the time between two checks of the pairing."""
_TRASH = "trash"
_KEYS_AT_ONCE = 500
_OURS = re.compile(r"images/[0-9a-f]{2}/[0-9a-f]{64}|models/[0-9a-f]{32}\.safetensors")

logger = logging.getLogger(__name__)


def collect_unused(database: Database, blobs: BlobStore, paired_since: datetime) -> None:
    oldest, newest = (paired_since + CLOCK_ERROR).timestamp(), (now() - GRACE).timestamp()
    if oldest >= newest:
        return
    stored = chain(blobs.entries("images"), blobs.entries("models"))
    moved = 0
    for entries in _batches(entry for entry in stored if oldest < entry.modified < newest):
        keys = {entry.key for entry in entries if _OURS.fullmatch(entry.key)}
        with database.read() as session:
            # These store their files long before their rows.
            adding = select(Job.id).where(Job.kind.in_(["import", "restore"]), Job.finished_at.is_(None))
            if session.scalar(adding.limit(1)):
                break
            unused = keys - _named(session, keys)
        for key in unused:
            # Its time in the trash counts from now.
            moved += blobs.touch(key) and blobs.move(key, f"{_TRASH}/{key}")
        _put_back(database, blobs, unused)
    if moved:
        logger.info("Moved %d unused images and models to the trash.", moved)


def review_trash(database: Database, blobs: BlobStore, paired_since: datetime) -> None:
    """Puts back what is named after all, and removes what has waited long enough."""
    expired = (now() - TRASH_LIFE).timestamp()
    waiting = (entry for entry in blobs.entries(_TRASH) if _OURS.fullmatch(entry.key.partition("/")[2]))
    for entries in _batches(waiting):
        _put_back(database, blobs, [entry.key.removeprefix(f"{_TRASH}/") for entry in entries])
        blobs.delete_many(one.key for one in entries if max(one.modified, paired_since.timestamp()) < expired)


def _put_back(database: Database, blobs: BlobStore, keys: Collection[str]) -> None:
    """The trash keeps its copy, in case another worker is about to move the file again."""
    with database.read() as session:
        named = _named(session, keys)
    for key in named:
        if not blobs.exists(key):
            with (
                suppress(FileNotFoundError),
                blobs.reading(f"{_TRASH}/{key}") as content,
                blobs.writing(key) as file,
            ):
                shutil.copyfileobj(content, file)


def _named(session: Session, keys: Collection[str]) -> set[str]:
    """Deleted images and projects count, as they can be restored."""
    digests = [key.rpartition("/")[2] for key in keys]
    images = union(*(select(one).where(one.in_(digests)) for one in (Image.digest, Image.original_digest)))
    models = select(Model.blob_key).where(Model.blob_key.in_(keys))
    named = {image_key(digest) for digest in session.scalars(images) if digest}
    return named.union(session.scalars(models)).intersection(keys)


def _batches(entries: Iterable[Entry]) -> Iterator[tuple[Entry, ...]]:
    return batched(entries, _KEYS_AT_ONCE, strict=False)
