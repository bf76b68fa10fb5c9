"""Blobs in an S3 bucket. Keys, region and endpoint come from the usual `AWS_*` settings."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import IO, override

import boto3
from botocore.exceptions import ClientError

from twoclicks_core.blobs import BlobStore, Entry, FolderStore


class S3Store(BlobStore):
    def __init__(self, location: str, copies: FolderStore) -> None:
        self.copies = copies
        """Of the blobs that this machine has needed as files. Safe to delete."""
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".removeprefix("/")
        self._client = boto3.Session().client("s3")

    @override
    @contextmanager
    def writing(self, key: str, *, durable: bool = True) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            self._client.upload_fileobj(file, self._bucket, self._prefix + key)

    @override
    def get(self, key: str) -> bytes | None:
        try:
            return self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()
        except self._client.exceptions.NoSuchKey:
            return None

    @override
    def file(self, key: str) -> Path:
        if not self.copies.exists(key):
            try:
                body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"]
            except self._client.exceptions.NoSuchKey:
                return self.copies.file(key)
            with self.copies.writing(key) as copy:
                shutil.copyfileobj(body, copy)
        return self.copies.file(key)

    @override
    def exists(self, key: str) -> bool:
        try:
            self._client.head_object(Bucket=self._bucket, Key=self._prefix + key)
        except ClientError as error:
            if error.response["Error"]["Code"] != "404":
                raise
            return False
        return True

    @override
    def entries(self, folder: str) -> Iterator[Entry]:
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + f"{folder}/".removeprefix("/")):
            for item in page.get("Contents", ()):
                key = item["Key"].removeprefix(self._prefix)
                yield Entry(key, item["Size"], item["LastModified"].timestamp())

    @override
    def delete(self, key: str) -> None:
        self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)
        self.copies.delete(key)

    @override
    def delete_folder(self, folder: str) -> None:
        for entries in batched(self.entries(folder), 1000, strict=False):
            self._client.delete_objects(
                Bucket=self._bucket, Delete={"Objects": [{"Key": self._prefix + one.key} for one in entries]}
            )
        self.copies.delete_folder(folder)
