"""Where a data set's files go, one at a time: into a folder, or into a zip."""

import os
import re
import shutil
import time
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, override

from twoclicks_core.blobs import atomic_write
from twoclicks_core.formats.zip_writing import safe_name

_UNSAFE = re.compile(r"[\x00-\x1f\ud800-\udfff/\\]|^\.| $")
"""What cannot be in a name, hides a file, or would not be read back from a list of names."""
_MAX_BYTES = 200
_PACKED = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".heic", ".safetensors"}


class Sink(ABC):
    """Names are relative paths with "/", made safe by the caller. Only one file is open at a time."""

    @abstractmethod
    def open(self, name: str) -> AbstractContextManager[IO[bytes]]: ...

    def safe_name(self, part: str) -> str:
        """A folder's name or a file's stem as it can be written here."""
        return safe_name(part)

    def put(self, name: str, content: bytes | Path) -> None:
        with self.open(name) as file:
            _copy(content, file)


def _copy(content: bytes | Path, file: IO[bytes]) -> None:
    if isinstance(content, bytes):
        file.write(content)
    else:
        with content.open("rb", buffering=0) as source:
            shutil.copyfileobj(source, file)


class FolderSink(Sink):
    def __init__(self, root: Path) -> None:
        self.root = root
        self._made: set[str] = set()

    @override
    def safe_name(self, part: str) -> str:
        """Unlike a zip, a folder stays on this system, so only what that forbids has to change."""
        size = len(part.encode(errors="replace"))
        return (
            part
            if os.name == "posix" and size <= _MAX_BYTES and not _UNSAFE.search(part)
            else safe_name(part)
        )

    @override
    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        return atomic_write(self.root / name, durable=False)

    @override
    def put(self, name: str, content: bytes | Path) -> None:
        """A new file is written in place, which for a small one is several times faster."""
        if (folder := name.rpartition("/")[0]) not in self._made:
            (self.root / folder).mkdir(parents=True, exist_ok=True)
            self._made.add(folder)
        try:
            with open(f"{self.root}/{name}", "xb") as file:  # noqa: PTH123
                _copy(content, file)
        except FileExistsError:
            super().put(name, content)


class ZipSink(Sink):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    @override
    @contextmanager
    def open(self, name: str, *, packed: bool = False) -> Iterator[IO[bytes]]:
        """`packed` says that it would not shrink, where its name does not."""
        entry = zipfile.ZipInfo(name, time.localtime()[:6])
        entry.external_attr = 0o644 << 16
        if not packed and Path(name).suffix.lower() not in _PACKED:
            entry.compress_type, entry.compress_level = zipfile.ZIP_DEFLATED, 1
        with self._archive.open(entry, "w", force_zip64=True) as file:
            yield file
