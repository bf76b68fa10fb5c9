"""Blobs in an S3 bucket. Keys, region and endpoint come from the usual `AWS_*` settings."""

import base64
import hashlib
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import batched
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Any, cast, override

import boto3
from botocore.config import Config
from cachetools import TTLCache, cached

from twoclicks_core.blobs import NO_ROOM, BlobStore, Entry, FolderStore, StoreError, StoreFullError
from twoclicks_core.s3_errors import NO_BUCKET, explained

if TYPE_CHECKING:
    from types_boto3_s3.type_defs import (
        GetObjectOutputTypeDef,
        ListObjectsV2OutputTypeDef,
        ObjectIdentifierTypeDef,
    )

PART_BYTES = 8 * 2**20
"""A blob below this size goes in one request, from memory."""
_AT_ONCE = 16
_CACHES, _RENEW_SECONDS = ("cache/", "pictures/"), 24 * 3600
"""Their cap evicts the oldest first, so those in use are made new, but seldom: S3 can only copy them."""
_CONFIG = Config(
    connect_timeout=3,
    read_timeout=20,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=256,  # Each of the server's threads may need one.
    tcp_keepalive=True,
)


class S3Store(BlobStore):
    def __init__(self, location: str, copies: FolderStore) -> None:
        self.copies = copies
        """Of the blobs that this machine has needed as files, each dated by its last use. Safe to delete."""
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".removeprefix("/")
        try:
            with explained():
                self._client = boto3.Session().client("s3", config=_CONFIG)
        except ValueError:
            raise StoreError("AWS_ENDPOINT_URL must be an address such as https://s3.example.com.") from None
        self._downloads: dict[str, Future[None]] = {}

    @override
    @contextmanager
    def writing(self, key: str, *, durable: bool = True) -> Iterator[IO[bytes]]:
        # The system's temporary folder is often small, or in memory.
        self.copies.root.mkdir(parents=True, exist_ok=True)
        with SpooledTemporaryFile(PART_BYTES, dir=str(self.copies.root)) as file:
            yield file
            file.seek(0)
            self.put(key, file)

    @override
    def put(self, key: str, content: bytes | IO[bytes], *, durable: bool = True) -> None:
        self._upload(key, content)
        self.copies.delete(key)

    @override
    @contextmanager
    def reading(self, key: str, start: int = 0) -> Iterator[IO[bytes]]:
        with self._getting(key, **{"Range": f"bytes={start}-"} if start else {}) as reply:
            yield _body(reply)

    @override
    def file(self, key: str) -> Path:
        if not self.copies.touch(key):
            # Those who come during a download share it, and its failure too.
            if (download := self._downloads.setdefault(key, own := Future[None]())) is own:
                try:
                    self._copy_here(key)
                    own.set_result(None)
                except BaseException as error:
                    own.set_exception(error)
                finally:
                    del self._downloads[key]
            download.result()
        return self.copies.file(key)

    @override
    @contextmanager
    def borrowed(self, key: str) -> Iterator[Path]:
        try:
            yield self.file(key)
        finally:
            with suppress(PermissionError):  # Windows keeps a file that is still mapped.
                self.copies.delete(key)

    @override
    def entry(self, key: str) -> Entry | None:
        with suppress(FileNotFoundError), explained(key):
            reply = self._client.head_object(**self._place(key))
            return Entry(key, reply["ContentLength"], reply["LastModified"].timestamp())
        self._check_bucket()
        return None

    @override
    def entries(self, folder: str) -> Iterator[Entry]:
        for page in self._pages(folder):
            for item in page.get("Contents", ()):
                yield Entry(
                    item["Key"].removeprefix(self._prefix), item["Size"], item["LastModified"].timestamp()
                )

    @override
    def children(self, folder: str) -> list[str]:
        names = [
            item.get("Key") or item["Prefix"]
            for page in self._pages(folder, Delimiter="/")
            for item in (*page.get("Contents", ()), *page.get("CommonPrefixes", ()))
        ]
        return [name.removeprefix(self._prefix).removesuffix("/") for name in names]

    @override
    def touch(self, key: str) -> bool:
        return self._copy(key, key)

    @override
    def move(self, key: str, new_key: str) -> bool:
        if moved := self._copy(key, new_key):
            self.delete(key)
        return moved

    @override
    def take(self, source: FolderStore, keys: Sequence[str]) -> Iterator[str]:
        def send(key: str) -> None:
            if not self.exists(key):
                with source.reading(key) as file:
                    self.put(key, file)
            source.delete(key)

        return _in_parallel(send, keys)

    @override
    def put_named(self, folder: str, name: str, content: IO[bytes]) -> None:
        # Each kind of S3 forbids or hides other names, so the name travels beside the content.
        text = os.fsencode(name)
        key = f"{folder}/{hashlib.sha256(text).hexdigest()}"
        self._upload(key, content, Metadata={"name": base64.b64encode(text).decode()})

    @override
    def flush_named(self, folder: str, names: Collection[str]) -> None:
        """What S3 has acknowledged is durable."""

    @override
    def named_files(self, folder: str, spare: Path) -> Path:
        def fetch(key: str) -> None:
            with self._getting(key) as reply:
                name = os.fsdecode(base64.b64decode(reply["Metadata"]["name"]))
                FolderStore(spare).put_named("", name, _body(reply))

        spare.mkdir(parents=True, exist_ok=True)
        for _ in _in_parallel(fetch, [entry.key for entry in self.entries(folder)]):
            pass
        return spare

    @override
    def delete(self, key: str) -> None:
        with explained():
            self._client.delete_object(**self._place(key))
        self.copies.delete(key)

    @override
    def delete_folder(self, folder: str) -> None:
        self.delete_many(entry.key for entry in self.entries(folder))
        self.copies.delete_folder(folder)

    @override
    def delete_many(self, keys: Iterable[str]) -> None:
        for some in batched(keys, 1000, strict=False):
            objects: list[ObjectIdentifierTypeDef] = [{"Key": self._prefix + key} for key in some]
            with explained():
                reply = self._client.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True}
                )
            if errors := reply.get("Errors"):
                raise StoreError(
                    f"The file store refused to delete ({errors[0]['Code']}). Check what its keys may do."
                )
            self.copies.delete_many(some)

    def _place(self, key: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _upload(self, key: str, content: bytes | IO[bytes], **extra: Any) -> None:
        start = content if isinstance(content, bytes) else content.read(PART_BYTES)
        with explained():
            if isinstance(content, bytes) or len(start) < PART_BYTES:
                self._client.put_object(**self._place(key), Body=start, **extra)
            else:
                content.seek(-len(start), os.SEEK_CUR)
                self._client.upload_fileobj(content, **self._place(key), ExtraArgs=extra)

    @contextmanager
    def _getting(self, key: str, **options: Any) -> Iterator[GetObjectOutputTypeDef]:
        """Reading a body that is cut short raises too."""
        with explained(key):
            reply = self._client.get_object(**self._place(key), **options)
            with closing(reply["Body"]):
                yield reply

    def _copy_here(self, key: str) -> None:
        try:
            with self._getting(key) as reply:
                self.copies.put(key, _body(reply))
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or error.filename != key:
                kind = StoreFullError if error.errno in NO_ROOM else StoreError
                raise kind(
                    f"A file from the store cannot be kept on this machine ({error.strerror}). "
                    "Check the disk of its data folder, or lower TWOCLICKS_CACHE_GB."
                ) from error
        else:
            if key.startswith(_CACHES) and time.time() - reply["LastModified"].timestamp() > _RENEW_SECONDS:
                with suppress(StoreError):
                    self.touch(key)

    def _copy(self, key: str, new_key: str) -> bool:
        with suppress(FileNotFoundError), explained(key):
            self._client.copy_object(
                **self._place(new_key),
                CopySource={"Bucket": self._bucket, "Key": self._prefix + key},
                MetadataDirective="REPLACE",
            )
            return True
        return False

    def _pages(self, folder: str, **options: Any) -> Iterator[ListObjectsV2OutputTypeDef]:
        prefix = self._prefix + f"{folder}/".removeprefix("/")
        with explained():
            yield from self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=prefix, **options
            )

    @cached(TTLCache(8, ttl=10), lock=threading.Lock())
    def _check_bucket(self) -> None:
        """An answer to HEAD does not say whether it is the key or the bucket that is missing."""
        try:
            with explained(self._bucket):
                self._client.head_bucket(Bucket=self._bucket)
        except FileNotFoundError:
            raise StoreError(NO_BUCKET) from None


def _body(reply: GetObjectOutputTypeDef) -> IO[bytes]:
    return cast(IO[bytes], reply["Body"])


def _in_parallel(work: Callable[[str], None], keys: Sequence[str]) -> Iterator[str]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for key, _ in zip(keys, pool.map(work, keys, buffersize=2 * _AT_ONCE), strict=True):
            yield key
