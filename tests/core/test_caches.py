import os
import shutil
import time

import pytest

from twoclicks_core.blob_cache import recall
from twoclicks_core.blobs import FolderStore
from twoclicks_core.settings import Settings
from twoclicks_core.upkeep import caches
from twoclicks_core.upkeep.caches import trim_cache
from twoclicks_core.upkeep.machine import snapshot_folder, tidy_machine

HOUR = 3600


@pytest.fixture(autouse=True)
def free_bytes(monkeypatch):
    def pretend(free):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: (10**12, 10**12 - free, free))

    pretend(10**11)
    return pretend


def key(number):
    return f"cache/features/00/{number:064}"


def put(store, key, age):
    store.put(key, bytes(1000), durable=False)
    os.utime(store.file(key), (0, time.time() - age))


def filled(folder):
    """Ten files of 1,000 bytes, each last used its number of hours ago."""
    store = FolderStore(folder)
    for number in range(10):
        put(store, key(number), number * HOUR)
    return store


def left(store):
    return [number for number in range(10) if store.exists(key(number))]


def test_what_was_used_longest_ago_goes_first(tmp_path):
    store = filled(tmp_path)
    trim_cache(Settings(cache_gb=10_000e-9), store, "cache")
    assert len(left(store)) == 10
    recall(store, key(9))
    trim_cache(Settings(cache_gb=5000e-9), store, "cache")
    assert left(store) == [0, 1, 2, 9]


def test_files_in_use_and_other_files_stay_however_small_the_cap(tmp_path):
    store = filled(tmp_path)
    put(store, key(1), 300)
    others = "cache/thesis.pdf", f"images/00/{0:064}"
    for other in others:
        put(store, other, 99 * HOUR)
    trim_cache(Settings(cache_gb=1e-9), store, "cache")
    assert left(store) == [0, 1]
    assert all(map(store.exists, others))


def test_a_cache_gives_way_when_the_disk_is_nearly_full(tmp_path, free_bytes):
    store = filled(tmp_path)
    free_bytes(caches.RESERVE_BYTES - 2500)
    trim_cache(Settings(), store, "cache")
    assert left(store) == [*range(7)]


def test_a_machine_tidies_its_own_folders_now_and_then(tmp_path):
    settings, store = Settings(data=tmp_path, cache_gb=3000e-9), filled(tmp_path / "copies")
    abandoned, growing = (f"images/.{letter * 32}.partial" for letter in "ab")
    put(store, abandoned, 25 * HOUR)
    put(store, growing, 60)
    (tmp_path / "snapshot").mkdir()
    tidy_machine(settings)
    assert (left(store), store.exists(abandoned), store.exists(growing)) == ([0, 1], False, True)
    assert not (tmp_path / "snapshot").exists()

    filled(store.root)
    with snapshot_folder(settings) as in_use:
        tidy_machine(settings)
        assert in_use.exists()
    assert len(left(store)) == 10
