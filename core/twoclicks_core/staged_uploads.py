"""A data set's files while they wait to be imported, and how long such files are kept."""

import filecmp
import json
import secrets
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Self

from twoclicks_core.blobs import BlobStore, Entry
from twoclicks_core.errors import InputError
from twoclicks_core.formats.unpacking import is_too_long, unpack
from twoclicks_core.intake import clean_name
from twoclicks_core.labels import naming

UPLOAD_LIFE = timedelta(days=1)
"""From its last use."""
DOWNLOAD_LIFE = timedelta(days=7)


@dataclass(frozen=True)
class StagedUpload:
    """A folder under the store's uploads/, which any server may add to and any worker may read."""

    blobs: BlobStore
    project_id: int
    id: str
    """Hexadecimal."""

    @classmethod
    def create(cls, blobs: BlobStore, project_id: int, source: Path | None = None) -> Self:
        """`source` is a folder or zip on this machine, to be read where it is."""
        upload = cls(blobs, project_id, secrets.token_hex(8))
        # In a job's options, every member could read the path.
        origin = {"host": socket.gethostname(), "path": str(source.resolve())} if source else {}
        blobs.put(_marker(upload.key), json.dumps(origin).encode())
        return upload

    @classmethod
    def of_project(cls, blobs: BlobStore, project_id: int) -> list[Self]:
        start = cls(blobs, project_id, "").key
        keys = [key for key in blobs.children("uploads") if key.startswith(start)]
        return [cls(blobs, project_id, key.removeprefix(start)) for key in keys]

    @property
    def key(self) -> str:
        return f"uploads/import-{self.project_id}-{self.id}"

    @property
    def _files(self) -> str:
        return f"{self.key}/files"

    @property
    def expires_at(self) -> datetime | None:
        """None once it is gone."""
        marker = self.blobs.entry(_marker(self.key))
        return datetime.fromtimestamp(marker.modified, UTC) + UPLOAD_LIFE if marker else None

    def touch(self) -> bool:
        """Puts off its expiry. False if it is gone."""
        return self.blobs.touch(_marker(self.key))

    def add(self, files: Iterable[tuple[str, IO[bytes]]]) -> None:
        """Each is (name, content), and replaces an earlier file of that name."""
        names = []
        for filename, content in files:
            if is_too_long(name := clean_name(filename)):
                raise InputError(
                    f"{name[:200]} has too long a name, or lies too many folders deep. Rename it."
                )
            self.blobs.put_named(self._files, name, content)
            names.append(name)
        # A power cut could leave them empty, and an empty YOLO file means "nothing here".
        self.blobs.flush_named(self._files, names)

    def unpacked(self, work: Path) -> Path:
        """The folder to read, with the zips that are in no folder unpacked into it.

        `work` is the caller's own folder on this machine, for files that must be fetched.
        """
        if not (marker := self.blobs.get(_marker(self.key))):
            raise InputError("The upload was discarded, or has expired. Upload the files again.")
        self.touch()
        source = _source(json.loads(marker))
        if source and source.is_dir():
            return source
        files = self.blobs.named_files(self._files, work / secrets.token_hex(8) / "files")
        if source:
            _unpack(source, files)
        for archive in sorted(filter(_is_zip, files.iterdir())):
            try:
                self.blobs.flush_named(self._files, _unpack(archive, files))
            except FileNotFoundError:
                # Another worker that shares the folder may have been quicker.
                if archive.exists():
                    raise
            # Until the zip is gone, a job that was killed starts again from it.
            with suppress(FileNotFoundError, PermissionError):
                archive.unlink()
        if not any(files.iterdir()):
            raise InputError("The upload has no files. Send a zip, or the files themselves.")
        return files

    def discard(self) -> None:
        discard_upload(self.blobs, self.key)


def last_use(blobs: BlobStore, key: str) -> Entry | None:
    """The blob that dates an upload: itself or, for a folder, its marker."""
    return blobs.entry(key) or blobs.entry(_marker(key))


def discard_upload(blobs: BlobStore, key: str) -> None:
    # First, so that what is left of a folder is never taken for the whole.
    if first := last_use(blobs, key):
        blobs.delete(first.key)
    blobs.delete_folder(key)


def _marker(key: str) -> str:
    """The upload exists while this blob does, and was last used when this last changed."""
    return f"{key}/used"


def _source(origin: dict[str, str]) -> Path | None:
    if not origin:
        return None
    if origin["host"] != socket.gethostname():
        raise InputError(
            "The files are on the machine where `twoclicks add` was stopped. Run it again there."
        )
    return Path(origin["path"])


def _unpack(archive: Path, files: Path) -> list[str]:
    """Among the other files, so that images.zip and labels.zip make one data set. Gives their names."""
    names = []
    with TemporaryDirectory(dir=files.parent) as scratch, naming(archive.name):
        unpack(archive, Path(scratch))
        for file in [file for file in Path(scratch).rglob("*") if file.is_file() and not _is_zip(file)]:
            target = files / (name := file.relative_to(scratch))
            if target.exists() and not filecmp.cmp(file, target, shallow=False):
                raise InputError(f"The upload has another {name.as_posix()}. Send this zip on its own.")
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
            names.append(name.as_posix())
    return names


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()
