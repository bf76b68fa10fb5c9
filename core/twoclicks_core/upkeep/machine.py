"""Upkeep of one machine's own folders. Any of its processes may do it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from shutil import rmtree

from filelock import FileLock, Timeout

from twoclicks_core.blobs import FolderStore
from twoclicks_core.errors import UnavailableError
from twoclicks_core.settings import Settings
from twoclicks_core.upkeep.caches import remove_partial_files, room_wanted, trim_cache
from twoclicks_core.upkeep.chores import rest_after

LOOK_EVERY = timedelta(minutes=1)


def tidy_machine(settings: Settings) -> None:
    """Cheap to call often."""
    trim_local_cache(settings, settings.data / "copies")
    if (settings.data / "snapshot").exists():
        with suppress(UnavailableError), snapshot_folder(settings, wait=0):
            pass


def trim_local_cache(settings: Settings, folder: Path) -> None:
    """If it is due. A file's two times say when it last began, and when it is next due."""
    if not folder.is_dir():
        return
    store, stamp, started = FolderStore(folder), folder / ".due", time.time()
    is_early = stamp.exists() and stamp.stat().st_mtime > started
    if is_early and not (room_wanted(store) and started - stamp.stat().st_atime > LOOK_EVERY.total_seconds()):
        return

    def rest(length: timedelta) -> None:
        stamp.touch()
        os.utime(stamp, (started, time.time() + length.total_seconds()))

    # A disk may be too full even for an empty file, and is then most in need of this.
    with suppress(OSError):
        rest(LOOK_EVERY)
    remove_partial_files(folder)
    trim_cache(settings, store)
    with suppress(OSError):
        rest(rest_after(timedelta(seconds=time.time() - started), LOOK_EVERY))


@contextmanager
def snapshot_folder(settings: Settings, wait: float = 5) -> Iterator[Path]:
    """An empty folder for one backup or restore at a time. What a killed one left there goes."""
    folder = settings.data / "snapshot"
    try:
        lock = FileLock(settings.data / "snapshot.lock").acquire(timeout=wait)
    except Timeout:
        raise UnavailableError(
            f"Another backup or restore is using {settings.data}. Wait until it has ended."
        ) from None
    with lock:
        rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            rmtree(folder, ignore_errors=True)
