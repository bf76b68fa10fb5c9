"""The images and models that a snapshot names, and their way from one store to another."""

import hashlib
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO

from sqlalchemy import func, select, union

from twoclicks_core.backups.rows import Report
from twoclicks_core.blobs import BlobStore, image_key
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.tables import Image, Model, Project

_THREADS = 8
_CHUNK = 2**20
_KEY = re.compile(r"(images|models)(/\w[\w.-]*)+", re.ASCII)
# The files of an archive that is being restored may not be stored yet, and its rows will be discarded.
WHOLE_PROJECTS = select(Project.id).where(~Project.restoring)


class ChecksumError(Exception):
    pass


def for_each_file[T](
    snapshot: Database, action: Callable[[str], T], phase: str, report: Report
) -> Iterator[T]:
    """Calls `action` with each key, in several threads, as most of the time goes in waiting."""
    digests = union(
        *(
            select(one).where(one.is_not(None), Image.project_id.in_(WHOLE_PROJECTS))
            for one in (Image.digest, Image.original_digest)
        )
    ).subquery()
    models = select(Model.blob_key).where(Model.project_id.in_(WHOLE_PROJECTS)).distinct().subquery()
    with snapshot.read() as session, ThreadPoolExecutor(_THREADS) as pool:

        def keys() -> Iterator[str]:
            yield from map(image_key, session.scalars(select(digests).execution_options(yield_per=1000)))
            yield from session.scalars(select(models))

        total = sum(session.scalar(select(func.count()).select_from(one)) or 0 for one in (digests, models))
        for done, result in enumerate(pool.map(action, map(_checked, keys()), buffersize=4 * _THREADS), 1):
            yield result
            report(phase, done, total)


def checksum_in(key: str) -> str | None:
    """An image is named by its SHA-256."""
    return key.rpartition("/")[2] if key.startswith("images/") else None


def copy_file(source: BlobStore, target: BlobStore, key: str, checksum: str | None) -> str:
    """Gives its SHA-256. Raises FileNotFoundError or ChecksumError, and then leaves the target as it was."""
    with source.reading(key) as content, target.writing(key) as copy:
        found = read_through(content, copy.write)
        if checksum not in (None, found):
            raise ChecksumError
    return found


def read_through(content: IO[bytes], take: Callable[[bytes], object] = len) -> str:
    """Gives its SHA-256."""
    digest = hashlib.sha256()
    while chunk := content.read(_CHUNK):
        digest.update(chunk)
        take(chunk)
    return digest.hexdigest()


def stored_checksum(store: BlobStore, key: str) -> str | None:
    try:
        with store.reading(key) as content:
            return read_through(content)
    except FileNotFoundError:
        return None


def _checked(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise InputError(f"The tables name the file {key!r}, which is no image or model. Use another backup.")
    return key
