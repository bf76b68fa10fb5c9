"""The file that a job makes for people to download."""

import uuid
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from twoclicks_core.blobs import atomic_write
from twoclicks_core.formats.sinks import Sink, ZipSink
from twoclicks_worker.context import Context, RunningJob

SKIPPED_LISTED = 100


@contextmanager
def result_file(context: Context, job: RunningJob, name: str, result: dict[str, Any]) -> Iterator[IO[bytes]]:
    """Finishes the job once the block has written the file, with whatever is in `result` by then."""
    key = _new_key(job)
    with atomic_write(context.blobs.file(key)) as file:
        yield file
    with context.database.write() as session:
        job.finish(session, None, result | {"file": _describe(context, key, name)})


@contextmanager
def result_zip(context: Context, job: RunningJob, name: str, result: dict[str, Any]) -> Iterator[Sink]:
    with result_file(context, job, name, result) as file, zipfile.ZipFile(file, "w") as archive:
        yield ZipSink(archive)


def skipped_records(context: Context, job: RunningJob, lines: Sequence[str]) -> dict[str, Any]:
    """For a job's result: the first of them, their number and, if there are more, a file with all."""
    result: dict[str, Any] = {"skipped": lines[:SKIPPED_LISTED], "skipped_count": len(lines)}
    if len(lines) > SKIPPED_LISTED:
        context.blobs.put(key := _new_key(job), "".join(f"{line}\n" for line in lines).encode())
        result["file"] = _describe(context, key, f"skipped-{job.id}.txt")
    return result


def _new_key(job: RunningJob) -> str:
    return f"downloads/{job.id}/{uuid.uuid4().hex}"


def _describe(context: Context, key: str, name: str) -> dict[str, Any]:
    return {"key": key, "name": name, "size": context.blobs.file(key).stat().st_size}
