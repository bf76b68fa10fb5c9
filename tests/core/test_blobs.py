"""What every store promises, and what S3 says when it fails."""

import errno
import os
import random
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO

import numpy as np
import PIL.Image
import pytest

from tests.support.servers import free_port
from twoclicks_core import blob_cache
from twoclicks_core.blobs import Blob, FolderStore, StoreError, StoreFullError, StoreUnavailableError
from twoclicks_core.errors import InputError
from twoclicks_core.s3_store import PART_BYTES, S3Store
from twoclicks_core.staged_uploads import StagedUpload
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.photo import Photo


@pytest.fixture
def store(installation, tmp_path):
    if installation.name == "laptop":
        return FolderStore(tmp_path / "blobs")
    return bucket(installation, tmp_path)


def bucket(team, tmp_path):
    return S3Store(f"s3://{team.s3.BUCKET}/{tmp_path.name}", FolderStore(tmp_path / "copies"))


def keys(store, folder=""):
    return sorted(entry.key for entry in store.entries(folder))


def test_blobs_of_any_size_come_back(store):
    for size in 0, 10, PART_BYTES + 1:
        content = random.Random(size).randbytes(size)
        store.put("put", BytesIO(content))
        with store.writing("written") as file:
            file.write(content)
        for key in "put", "written":
            assert store.get(key) == store.file(key).read_bytes() == content
            assert store.entry(key).size == size
    with store.reading("put", PART_BYTES - 2) as file:
        assert file.read() == content[-3:]


def test_a_blob_is_whole_or_missing(store):
    with suppress(KeyError), store.writing("a/b") as file:
        file.write(b"half")
        assert (keys(store), store.children("a")) == ([], [])
        raise KeyError
    assert (store.get("a/b"), store.entry("a/b"), store.file("a/b").exists()) == (None, None, False)
    assert (store.touch("a/b"), store.move("a/b", "c"), keys(store)) == (False, False, [])
    with pytest.raises(FileNotFoundError), store.reading("a/b"):
        pass


def test_folders_are_listed_moved_from_and_deleted(store):
    for key in "a/1", "a/b/2", "a/b/3", "ab/4":
        store.put(key, key.encode())
    assert sorted(store.children("a")) == ["a/1", "a/b"]
    store.delete("a/b")
    store.delete_folder("a/1")
    assert (keys(store, "a"), store.exists("a/b")) == (["a/1", "a/b/2", "a/b/3"], False)
    assert store.touch("a/1")
    assert store.move("a/1", "c/1")
    store.file("a/b/2")
    store.delete_folder("a")
    store.delete_many(["ab/4", "none"])
    assert (keys(store), store.get("c/1"), store.file("a/b/2").exists()) == (["c/1"], b"a/1", False)


def test_it_takes_what_it_lacks_even_from_another_disk(store, tmp_path, monkeypatch):
    source, replace = FolderStore(tmp_path / "source"), os.replace
    store.put("a/0", b"old")
    for key in (names := [f"a/{number}" for number in range(3)]):
        source.put(key, b"new")

    def across_disks(old, new):
        if old == source.file("a/1"):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        replace(old, new)

    monkeypatch.setattr(os, "replace", across_disks)
    assert list(store.take(source, names)) == names
    assert ([store.get(key) for key in names], keys(source)) == ([b"old", b"new", b"new"], [])


def test_any_name_comes_back_as_it_was_given(store, tmp_path):
    names = ["a b/%2F+?#.jpg", "猫/" + "я" * 120, "x.partial", "\ufffe&<.png", "a b/c"]
    for name in names[0], *names:
        store.put_named("files", name, BytesIO(name.encode()))
    folder = store.named_files("files", tmp_path / "spare")
    found = {
        path.relative_to(folder).as_posix(): path.read_text("utf-8")
        for path in folder.rglob("*")
        if path.is_file()
    }
    assert found == {name: name for name in names}


def test_a_folder_is_read_in_place_only_on_its_own_machine(store, tmp_path, monkeypatch):
    upload = StagedUpload.create(store, 1, tmp_path)
    assert upload.unpacked(tmp_path / "work") == tmp_path
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    with pytest.raises(InputError, match="Run it again there"):
        upload.unpacked(tmp_path / "work")


def test_a_cache_hit_counts_as_a_use(store):
    assert blob_cache.remember(store, "cache/a", b"a")
    os.utime(path := store.file("cache/a"), (0, 0))
    assert (blob_cache.recall(store, "cache/a"), blob_cache.recall(store, "cache/b")) == (b"a", b"")
    assert path.stat().st_mtime > 0


def test_features_that_one_worker_made_serve_another_but_embeddings_stay_local(team, tmp_path):
    class Networks(dict):
        identity = str

    def worker(name, **networks):
        store = bucket(team, tmp_path)
        store.copies = FolderStore(tmp_path / name / "copies")
        return Encoders(Networks(networks), store, prefix="cache/", local=FolderStore(tmp_path / name))

    PIL.Image.new("RGB", (14, 14)).save(path := tmp_path / "a.png")
    asked, features = (Photo(path), (14, 14), [(0, 0, 14, 14)]), np.arange(384.0)[None]
    first = worker("first", **dict.fromkeys(["dinov2", "sam-encoder"], lambda _: [features]))
    first.tokens(*asked)
    first.warm(Photo(path))
    assert np.array_equal(worker("second").tokens(*asked), [features])
    assert [key.split("/")[:2] for key in keys(bucket(team, tmp_path))] == [["cache", "features"]]
    assert len(keys(FolderStore(tmp_path / "first"), "embeddings")) == 1


def test_a_copy_is_fetched_once_when_needed_and_again_once_evicted(team, tmp_path):
    store, fetches = bucket(team, tmp_path), []
    with store.writing("a") as file:
        PIL.Image.new("RGB", (8, 8), "red").save(file, "PNG")
    store._client.meta.events.register("before-send.s3.GetObject", lambda **_: fetches.append(1))
    photo = Photo(Blob(store, "a"), "digest", (8, 8))
    assert not fetches
    with ThreadPoolExecutor(8) as pool:
        assert all(path.exists() for path in pool.map(store.file, "a" * 8))
    assert len(fetches) == 1
    shutil.rmtree(store.copies.root)
    assert photo.pixels((8, 8))[0, 0].tolist() == [255, 0, 0]
    with store.borrowed("a"):
        assert len(fetches) == 2
    assert not keys(store.copies)


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("no-such-bucket", {}, "bucket does not exist"),
        (None, {"AWS_SECRET_ACCESS_KEY": "wrong"}, "refused access"),
    ],
)
def test_wrong_settings_are_never_taken_for_a_missing_file(
    team, tmp_path, monkeypatch, name, settings, words
):
    for variable, value in settings.items():
        monkeypatch.setenv(variable, value)
    store = S3Store(f"s3://{name or team.s3.BUCKET}", FolderStore(tmp_path))
    for call in (
        store.get,
        store.file,
        store.exists,
        store.children,
        store.touch,
        lambda key: store.put(key, b""),
    ):
        with pytest.raises(StoreError, match=words):
            call("a")


@pytest.fixture
def store_at(tmp_path, monkeypatch):
    """A store whose S3 is on this port of loopback."""

    def make(port):
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
        return S3Store("s3://bucket", FolderStore(tmp_path))

    return make


def test_an_outage_is_named_and_fails_no_cache_write(store_at):
    store = store_at(free_port())
    with pytest.raises(StoreUnavailableError, match="cannot be reached"):
        store.file("a")
    assert not blob_cache.remember(store, "cache/a", b"a")


@pytest.mark.parametrize(("status", "error"), [(200, StoreUnavailableError), (507, StoreFullError)])
def test_a_reply_that_is_cut_short_or_an_error_is_not_kept(store_at, tmp_path, status, error):
    def answer():
        with listener.accept()[0] as connection:
            connection.recv(2**16)
            connection.sendall(
                f"HTTP/1.1 {status} X\r\nContent-Length: {9 if status == 200 else 4}\r\n\r\nhalf".encode()
            )

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(error):
            store_at(listener.getsockname()[1]).file("a")
    assert not list(tmp_path.iterdir())
