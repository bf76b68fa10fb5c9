"""Files by key. A reader sees a whole file or none."""

import errno
import os
import posixpath
import shutil
import stat
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, override

from twoclicks_core.errors import InputError, UnavailableError

NO_ROOM = errno.ENOSPC, errno.EDQUOT
_FLUSHERS = 32
_BAD_NAME = errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ


class StoreError(UnavailableError):
    """The store failed. It is no OSError, so that it is never taken for a fault of one file."""


class StoreUnavailableError(StoreError):
    """It is away, and may be back soon."""


class StoreFullError(StoreError):
    """It, or the disk with this machine's copies, has no room."""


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
    def reading(self, key: str, start: int = 0) -> AbstractContextManager[IO[bytes]]:
        """A stream that need not seek. Raises FileNotFoundError if there is no such blob."""

    @abstractmethod
    def file(self, key: str) -> Path:
        """The blob on this machine, to open now. For keys whose content never changes.

        If there is no such blob, there is no file at the path.
        """

    @abstractmethod
    def entry(self, key: str) -> Entry | None: ...

    @abstractmethod
    def entries(self, folder: str) -> Iterator[Entry]:
        """Every whole blob under `folder`, such as "models", in no set order."""

    @abstractmethod
    def children(self, folder: str) -> list[str]:
        """The keys of the blobs and folders that lie directly in `folder`."""

    @abstractmethod
    def touch(self, key: str) -> bool:
        """Sets its time of change to now. False if there is no such blob."""

    @abstractmethod
    def move(self, key: str, new_key: str) -> bool:
        """False if there is no such blob. Cut short, it leaves the blob under one of the keys or both."""

    @abstractmethod
    def take(self, source: FolderStore, keys: Sequence[str]) -> Iterator[str]:
        """Moves here those that it lacks, and yields each key as progress. At the end all are durable."""

    @abstractmethod
    def put_named(self, folder: str, name: str, content: IO[bytes]) -> None:
        """A file under the relative path that a user gave it. Only `named_files` reads it."""

    @abstractmethod
    def flush_named(self, folder: str, names: Collection[str]) -> None:
        """Makes these named files durable. Together, they take a fraction of the time."""

    @abstractmethod
    def named_files(self, folder: str, spare: Path) -> Path:
        """A folder on this machine with all that `put_named` has put: `spare`, if they must be fetched."""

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

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError), self.reading(key) as file:
            return file.read()
        return None

    def exists(self, key: str) -> bool:
        return self.entry(key) is not None

    def delete_many(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.delete(key)

    @contextmanager
    def borrowed(self, key: str) -> Iterator[Path]:
        """`file` for a blob that is read once, so that no copy of it stays on this machine."""
        yield self.file(key)


class FolderStore(BlobStore):
    def __init__(self, root: Path) -> None:
        self.root = root

    @override
    def writing(self, key: str, *, durable: bool = True) -> AbstractContextManager[IO[bytes]]:
        return atomic_write(self.file(key), durable=durable)

    @override
    @contextmanager
    def reading(self, key: str, start: int = 0) -> Iterator[IO[bytes]]:
        with self.file(key).open("rb") as file:
            file.seek(start)
            yield file

    @override
    def file(self, key: str) -> Path:
        return self.root / key

    @override
    def entry(self, key: str) -> Entry | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISREG((status := self.file(key).stat()).st_mode):
                return Entry(key, status.st_size, status.st_mtime)
        return None

    @override
    def entries(self, folder: str) -> Iterator[Entry]:
        for parent, _, names in self.file(folder).walk():
            for name in filter(_is_whole, names):
                if entry := self.entry((parent / name).relative_to(self.root).as_posix()):
                    yield entry

    @override
    def children(self, folder: str) -> list[str]:
        return [
            posixpath.join(folder, path.name) for path in self.file(folder).glob("*") if _is_whole(path.name)
        ]

    @override
    def touch(self, key: str) -> bool:
        try:
            os.utime(self.file(key))
        except OSError:
            return self.exists(key)  # It may be another user's, or on a disk that is read-only.
        return True

    @override
    def move(self, key: str, new_key: str) -> bool:
        (target := self.file(new_key)).parent.mkdir(parents=True, exist_ok=True)
        try:
            self.file(key).replace(target)
        except FileNotFoundError:
            return False
        flush_folder(target.parent)
        return True

    @override
    def take(self, source: FolderStore, keys: Sequence[str]) -> Iterator[str]:
        def flushed(key: str) -> str:
            if self.exists(key):
                source.delete(key)
            else:
                flush(source.file(key))
                new.append(key)
            return key

        def rename(key: str) -> None:
            try:
                source.file(key).replace(self.file(key))
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                with source.reading(key) as file:
                    self.put(key, file)
                source.delete(key)

        new: list[str] = []
        # A disk serves many waiting flushes with one write.
        with ThreadPoolExecutor(_FLUSHERS) as pool:
            yield from pool.map(flushed, keys, buffersize=4 * _FLUSHERS)
            for folder in (folders := {self.file(key).parent for key in new}):
                folder.mkdir(parents=True, exist_ok=True)
            for key in new:
                rename(key)
            list(pool.map(flush_folder, folders))

    @override
    def put_named(self, folder: str, name: str, content: IO[bytes]) -> None:
        # On Windows, a drive's letter would lead elsewhere.
        if not (path := self.file(folder) / name).is_relative_to(self.file(folder)):
            raise InputError(f"{name} cannot be a file's name on the server. Rename it.")
        try:
            with atomic_write(path, durable=False) as file:
                shutil.copyfileobj(content, file)
        except OSError as error:
            if error.errno not in _BAD_NAME:
                raise
            raise InputError(
                f"{name} cannot be stored: {error.strerror}. Rename it, and send it again."
            ) from None

    @override
    def flush_named(self, folder: str, names: Collection[str]) -> None:
        paths = [self.file(folder) / name for name in names]
        above = {one for parent in {path.parent for path in paths} for one in (parent, *parent.parents)}
        with ThreadPoolExecutor(_FLUSHERS) as pool:
            deque(pool.map(flush, paths, buffersize=4 * _FLUSHERS), 0)
            deque(pool.map(flush_folder, [one for one in above if one.is_relative_to(self.root)]), 0)

    @override
    def named_files(self, folder: str, spare: Path) -> Path:
        (path := self.file(folder)).mkdir(parents=True, exist_ok=True)
        return path

    @override
    def delete(self, key: str) -> None:
        if self.exists(key):  # The key may be a folder's.
            self.file(key).unlink(missing_ok=True)

    @override
    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.file(folder), ignore_errors=True)


@dataclass(frozen=True, slots=True)
class Blob:
    """Stands for a stored file wherever a path would, and costs nothing until `on_disk` is asked for it."""

    store: BlobStore
    key: str


def on_disk(file: Path | Blob) -> Path:
    """Ask each time that it is opened: a copy that was fetched earlier may have made room for others."""
    return file.store.file(file.key) if isinstance(file, Blob) else file


def image_key(digest: str) -> str:
    """Where the original bytes of the image with this SHA-256 are kept."""
    return f"images/{digest[:2]}/{digest}"


def _is_whole(name: str) -> bool:
    return not name.endswith(".partial")
