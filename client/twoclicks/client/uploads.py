"""Sends files and folders in batches, leaving out what the server already has."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twoclicks.client.records import Image, Rejected, Upload
from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import walk
from twoclicks_core.images import MAX_BYTES, SUFFIXES, TOO_LARGE

BATCH_FILES = 32
BATCH_BYTES = 64 * 2**20


@dataclass(frozen=True)
class _File:
    path: Path
    name: str
    size: int
    modified: int
    """Milliseconds since 1970."""


def upload_files(
    request: Callable[..., Any],
    route: str,
    paths: Iterable[Path],
    progress: Callable[[int, int], object] | None,
) -> Upload:
    upload, files = Upload(), []
    found = list(_find_files(paths))
    for path, raw_name in found:
        name = os.fsencode(raw_name).decode(errors="replace")  # A file's name need not be valid Unicode.
        try:
            status = path.stat()
        except OSError as error:
            upload.rejected.append(_unreadable(name, error))
            continue
        if status.st_size > MAX_BYTES:
            upload.rejected.append(Rejected(name=name, error=TOO_LARGE))
        else:
            files.append(_File(path, name, status.st_size, status.st_mtime_ns // 10**6))
    for batch in _in_batches(files):
        _send_batch(request, route, batch, upload)
        if progress:
            progress(len(upload.images) + len(upload.rejected) + len(upload.skipped), len(found))
    return upload


def _find_files(paths: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """Each file, and its name in the project. A folder gives its images, named from the folder down."""
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}. Check the path.")
        if not path.is_dir():
            yield path, path.name
            continue
        folder_name = path.resolve().name
        for file in walk(path, SUFFIXES):
            yield file, f"{folder_name}/{file.relative_to(path).as_posix()}"


def _in_batches(files: Iterable[_File]) -> Iterator[list[_File]]:
    """Small enough that a broken connection loses little."""
    batch: list[_File] = []
    for file in files:
        if batch and (len(batch) == BATCH_FILES or sum(each.size for each in [*batch, file]) > BATCH_BYTES):
            yield batch
            batch = []
        batch.append(file)
    if batch:
        yield batch


def _send_batch(request: Callable[..., Any], route: str, batch: list[_File], upload: Upload) -> None:
    stamps = [{"name": file.name, "size": file.size, "modified": file.modified} for file in batch]
    known = request("POST", f"{route}/known", json={"files": stamps})["known"]
    with ExitStack() as stack:
        parts, modified = [], []
        for file, is_known in zip(batch, known, strict=True):
            if is_known:
                upload.skipped.append(file.name)
                continue
            try:
                parts.append(("files", (file.name, stack.enter_context(file.path.open("rb")))))
                modified.append(file.modified)
            except OSError as error:
                upload.rejected.append(_unreadable(file.name, error))
        entries = request("POST", route, files=parts, data={"modified": modified}) if parts else []
    upload.images += [Image(**entry) for entry in entries if "error" not in entry]
    upload.rejected += [Rejected(**entry) for entry in entries if "error" in entry]


def _unreadable(name: str, error: OSError) -> Rejected:
    return Rejected(name=name, error=f"The file cannot be read ({error.strerror}). Check it and try again.")
