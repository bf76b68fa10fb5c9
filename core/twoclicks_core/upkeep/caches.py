"""Keeps a cache within its cap. A blob's time of change is that of its last use."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from twoclicks_core.blobs import BlobStore, Entry, FolderStore
from twoclicks_core.settings import Settings

SHARED_CACHES = ("cache", "pictures")
IN_USE_SECONDS = 600
"""What was used this lately stays, as someone may hold its path."""
TRIMMED_TO = 0.9
"""Of the cap, so that a full cache is not trimmed at every look."""
RESERVE_BYTES, RESERVE_SHARE = 5 * 10**9, 0.05
"""A disk is nearly full when less than both is free."""
_STEP_SECONDS = 60
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")
_OURS = re.compile(r"/[0-9a-f]{32}")
"""A setting may name a folder that also holds someone's own files."""


def trim_cache(settings: Settings, store: BlobStore, folder: str = "") -> None:
    """Removes what was used longest ago. It lists twice, so as to hold no list of the files."""
    bytes_by_step: Counter[float] = Counter()
    for entry in _cached(store, folder):
        bytes_by_step[entry.modified // _STEP_SECONDS] += entry.size
    held, cap = bytes_by_step.total(), settings.cache_gb * 10**9
    excess = max(held - TRIMMED_TO * cap if held > cap else 0, room_wanted(store))
    used_before = 0.0
    for step, size in sorted(bytes_by_step.items()):
        if excess <= 0 or (step + 1) * _STEP_SECONDS > time.time() - IN_USE_SECONDS:
            break
        excess, used_before = excess - size, (step + 1) * _STEP_SECONDS
    if used_before:
        store.delete_many(entry.key for entry in _cached(store, folder) if entry.modified < used_before)


def _cached(store: BlobStore, folder: str) -> Iterator[Entry]:
    return (entry for entry in store.entries(folder) if _OURS.search(entry.key))


def room_wanted(store: BlobStore) -> float:
    """The bytes that the store's disk lacks of its reserve."""
    if not isinstance(store, FolderStore) or not store.root.is_dir():
        return 0
    total, _, free = shutil.disk_usage(store.root)
    return max(0, min(RESERVE_BYTES, RESERVE_SHARE * total) - free)


def remove_partial_files(folder: Path, older_than: float = 24 * 3600) -> None:
    """What `atomic_write` had begun when its process was killed."""
    for parent, _, names in folder.walk():
        for path in (parent / name for name in names if _PARTIAL.fullmatch(name)):
            try:
                if time.time() - path.stat().st_mtime >= older_than:
                    path.unlink()
            except FileNotFoundError:
                continue
