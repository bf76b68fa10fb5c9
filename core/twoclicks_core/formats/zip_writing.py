"""Zip files that are sent as they are made, with names that are safe to unpack on any system."""

import re
import time
import zipfile
from collections.abc import Callable, Generator, Iterable
from typing import IO, cast

from twoclicks_core.names import fold

_MAX_NAME_BYTES = 200
"""File systems allow 255, and a number and an ending may follow."""
_FORBIDDEN = re.compile(r'[\x00-\x1f/<>:"|?*\\]|^\.|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


class _Pipe:
    """A file that cannot seek, so that ZipFile never goes back to what has been sent."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, content: bytes) -> int:
        self._parts.append(content)
        return len(content)

    def flush(self) -> None:
        """`take` does that."""

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def stream_zip(files: Iterable[tuple[str, bytes]]) -> Generator[bytes]:
    """`files` are (path, content). Only one is in memory at a time."""
    pipe = _Pipe()
    with zipfile.ZipFile(cast(IO[bytes], pipe), "w") as archive:
        for path, content in files:
            entry = zipfile.ZipInfo(path, time.localtime()[:6])
            entry.external_attr = 0o644 << 16
            # Readers that stream cannot find the end of an entry that is merely stored.
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, 1)
            yield pipe.take()
    yield pipe.take()


class UniqueStems:
    """Gives each image a path of its own, even where letter case and accents' encodings do not count."""

    def __init__(self, safe: Callable[[str], str] | None = None) -> None:
        self._safe = safe or safe_name
        self._taken: set[str] = set()

    def claim(self, name: str, image_id: int) -> str:
        """The image's folders and stem. If those are taken, its id follows: "a/b-17"."""
        *folders, file = [part for part in name.split("/") if part not in ("", ".")] or ["_"]
        stem = "/".join(map(self._safe, (*folders, file.rpartition(".")[0] or file)))
        while (key := fold(stem)) in self._taken:
            stem += f"-{image_id}"
        self._taken.add(key)
        return stem


def safe_name(part: str) -> str:
    part = _FORBIDDEN.sub("_", part.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore"))
    return f"_{part}" if _DEVICE.match(part) else part
