"""A data set's files while they wait to be imported, and how long such files are kept."""

import errno
import filecmp
import os
import secrets
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Self

from twoclicks_core.blobs import BlobStore, atomic_write
from twoclicks_core.errors import InputError
from twoclicks_core.formats.unpacking import unpack
from twoclicks_core.intake import clean_name
from twoclicks_core.labels import naming

UPLOAD_LIFE = timedelta(days=1)
"""From its last use."""
DOWNLOAD_LIFE = timedelta(days=7)


@dataclass(frozen=True)
class StagedUpload:
    """A folder under the blobs' uploads/. Its time of change is that of its last use."""

    blobs: BlobStore
    project_id: int
    id: str
    """Hexadecimal."""

    @classmethod
    def create(cls, blobs: BlobStore, project_id: int, source: Path | None = None) -> Self:
        """`source` is a folder or zip on this machine, to be read where it is."""
        upload = cls(blobs, project_id, secrets.token_hex(8))
        upload.files.mkdir(parents=True)
        if source:
            upload._pointer.write_bytes(os.fsencode(source.resolve()))
        return upload

    @classmethod
    def of_project(cls, blobs: BlobStore, project_id: int) -> list[Self]:
        folders = blobs.root.glob(cls(blobs, project_id, "*").key)
        return [cls(blobs, project_id, folder.name.rpartition("-")[2]) for folder in folders]

    @property
    def key(self) -> str:
        return f"uploads/import-{self.project_id}-{self.id}"

    @property
    def folder(self) -> Path:
        return self.blobs.file(self.key)

    @property
    def expires_at(self) -> datetime:
        return datetime.fromtimestamp(self.folder.stat().st_mtime, UTC) + UPLOAD_LIFE

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def _pointer(self) -> Path:
        """Names the source. In a job's options, every member could read that."""
        return self.folder / "source"

    def touch(self) -> None:
        os.utime(self.folder)

    def add(self, filename: str, content: IO[bytes]) -> None:
        """It replaces an earlier file of that name."""
        name = clean_name(filename)
        try:
            path = self.files / name
            # On Windows, a drive's letter would lead elsewhere.
            if not path.is_relative_to(self.files):
                raise InputError(f"{name} cannot be a file's name on the server. Rename it.")
            with atomic_write(path, durable=False) as file:
                shutil.copyfileobj(content, file)
        except OSError as error:
            fix = "Make room on the server's disk" if error.errno == errno.ENOSPC else "Rename it"
            raise InputError(
                f"{name} cannot be stored: {error.strerror}. {fix}, and send it again."
            ) from None

    def unpacked(self) -> Path:
        """The folder to read. Zips that are in no folder are unpacked into it, once."""
        if not self.folder.is_dir():
            raise InputError("The upload was discarded, or has expired. Upload the files again.")
        self.touch()
        if self._pointer.exists():
            source = Path(os.fsdecode(self._pointer.read_bytes()))
            if source.is_dir():
                return source
            self._unpack(source)
        for archive in sorted(filter(_is_zip, self.files.iterdir())):
            self._unpack(archive)
            # Until the zip is gone, a job that was killed starts again from it.
            archive.unlink()
        if not any(self.files.iterdir()):
            raise InputError("The upload has no files. Send a zip, or the files themselves.")
        return self.files

    def _unpack(self, archive: Path) -> None:
        """Among the other files, so that images.zip and labels.zip make one data set."""
        scratch = self.folder / "unpacking"
        shutil.rmtree(scratch, ignore_errors=True)
        with naming(archive.name):
            unpack(archive, scratch)
            for file in [file for file in scratch.rglob("*") if file.is_file() and not _is_zip(file)]:
                name = file.relative_to(scratch)
                target = self.files / name
                if target.exists() and not filecmp.cmp(file, target, shallow=False):
                    raise InputError(f"The upload has another {name.as_posix()}. Send this zip on its own.")
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)
        shutil.rmtree(scratch)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()
