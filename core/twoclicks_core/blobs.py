"""Files by key. A reader sees a whole file or none."""

import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, override


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Open a file that takes the name `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
        if durable:
            flush_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path, mode: int = os.O_RDWR) -> None:
    handle = os.open(path, mode)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def flush_folder(folder: Path) -> None:
    """A new name survives a power cut only once its folder is flushed too. Windows cannot open folders."""
    if os.name == "posix":
        flush(folder, os.O_RDONLY)


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    size: int
    modified: float
    """Seconds since 1970."""


class BlobStore(ABC):
    """Keys are relative paths that the product makes, never a user's text."""

    @abstractmethod
    def writing(self, key: str, *, durable: bool = True) -> AbstractContextManager[IO[bytes]]:
        """A file that gets its key only if the block ends well."""

    @abstractmethod
    def get(self, key: str) -> bytes | None: ...

    @abstractmethod
    def file(self, key: str) -> Path:
        """The blob on this machine, to read now. For keys whose content never changes.

        If there is no such blob, there is no file at the path.
        """

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def entries(self, folder: str) -> Iterator[Entry]:
        """Every whole blob under `folder`, such as "models", in no set order."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def delete_folder(self, folder: str) -> None: ...

    def put(self, key: str, content: bytes | IO[bytes], *, durable: bool = True) -> None:
        with self.writing(key, durable=durable) as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                shutil.copyfileobj(content, file)


class FolderStore(BlobStore):
    def __init__(self, root: Path) -> None:
        self.root = root

    @override
    def writing(self, key: str, *, durable: bool = True) -> AbstractContextManager[IO[bytes]]:
        return atomic_write(self.file(key), durable=durable)

    @override
    def get(self, key: str) -> bytes | None:
        try:
            return self.file(key).read_bytes()
        except FileNotFoundError:
            return None

    @override
    def file(self, key: str) -> Path:
        return self.root / key

    @override
    def exists(self, key: str) -> bool:
        return self.file(key).is_file()

    @override
    def entries(self, folder: str) -> Iterator[Entry]:
        for parent, _, names in self.file(folder).walk():
            for path in (parent / name for name in names if not name.endswith(".partial")):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    yield Entry(path.relative_to(self.root).as_posix(), status.st_size, status.st_mtime)

    @override
    def delete(self, key: str) -> None:
        self.file(key).unlink(missing_ok=True)

    @override
    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.file(folder), ignore_errors=True)


def image_key(digest: str) -> str:
    """Where the original bytes of the image with this SHA-256 are kept."""
    return f"images/{digest[:2]}/{digest}"
