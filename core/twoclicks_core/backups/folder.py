"""A backup's folder. Its manifest is written last, and names nothing that is ever changed in place."""

import gzip
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from twoclicks_core import schema
from twoclicks_core.backups.files import stored_checksum
from twoclicks_core.blobs import FolderStore
from twoclicks_core.errors import InputError, UnavailableError

VERSION = 1
MANIFEST = "backup.json"
_NOTICE = "twoclicks-backup.txt"
_NOTICE_TEXT = f"""This folder is a backup of twoclicks, and is whole if it has a {MANIFEST}.
Put it into a service with `twoclicks restore`. Keep it private: it holds password hashes.
"""
_LOCK = "backup.lock"
_HARMLESS = {_LOCK, "lost+found", ".DS_Store"}


class _Header(BaseModel):
    """What every version's manifest has."""

    format: Literal["twoclicks backup"]
    version: int
    revision: str
    """Of the tables."""


class Manifest(_Header):
    release: str
    made_at: datetime
    tables: Annotated[str, Field(pattern=r"^tables-[0-9a-f]+\.sqlite\.gz$")]
    checksums: dict[str, str]
    """SHA-256 by file, of the tables and the models. An image's is its name."""
    missing: list[str]
    """The files that the service had lost."""
    newest: dict[str, tuple[int, datetime]]
    """The id and time of the last row of some tables, by which a later state of this service is known."""


class BackupFolder(FolderStore):
    def manifest(self) -> Manifest | None:
        """None if no backup in it was ever finished. Raises InputError for one that cannot be read."""
        if not self.exists(MANIFEST):
            return None
        text = self.file(MANIFEST).read_bytes()
        try:
            header = _Header.model_validate_json(text)
            if header.version > VERSION or schema.age_of(header.revision) == "newer":
                raise InputError(
                    f"{self.root} is a backup from a newer release of twoclicks, so nothing was changed. "
                    "Upgrade twoclicks here."
                )
            return Manifest.model_validate_json(text)
        except ValidationError:
            raise self.damaged(MANIFEST) from None

    def damaged(self, key: str) -> InputError:
        return InputError(
            f"{self.file(key)} is missing or damaged, so nothing was changed. "
            "Copy the backup again, or use another."
        )

    def check(self, key: str, checksum: str | None) -> None:
        if checksum is None or stored_checksum(self, key) != checksum:
            raise self.damaged(key)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Makes it ready for one writer. Raises InputError if it holds anything but a backup."""
        if self.root.is_file() or (not self.exists(_NOTICE) and set(self.children("")) - _HARMLESS):
            raise InputError(f"{self.root} is not a backup, and not an empty folder. Give --out a new one.")
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(self.file(_LOCK)).acquire(timeout=0)
        except Timeout:
            raise UnavailableError(f"Another backup is writing to {self.root}. Wait for it to end.") from None
        with lock:
            if not self.exists(_NOTICE):
                self.file(_NOTICE).write_text(_NOTICE_TEXT)
            yield

    def put_tables(self, snapshot: Path) -> tuple[str, str]:
        """Gives the new file's name and checksum."""
        name = f"tables-{uuid.uuid4().hex}.sqlite.gz"
        with (
            snapshot.open("rb") as source,
            self.writing(name) as file,
            gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed,
        ):
            shutil.copyfileobj(source, packed)
        return name, stored_checksum(self, name) or ""

    def get_tables(self, manifest: Manifest, snapshot: Path) -> None:
        self.check(manifest.tables, manifest.checksums.get(manifest.tables))
        with gzip.open(self.file(manifest.tables)) as packed, snapshot.open("wb") as file:
            shutil.copyfileobj(packed, file)

    def finish(self, manifest: Manifest) -> None:
        self.put(MANIFEST, manifest.model_dump_json(indent=1).encode())
        for path in self.root.glob("tables-*.sqlite.gz"):
            if path.name != manifest.tables:
                path.unlink()
