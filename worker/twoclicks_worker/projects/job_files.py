"""The file that a job makes for people to download."""

import os
import uuid
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from twoclicks_core.formats.sinks import Sink, ZipSink
from twoclicks_worker.context import Context, RunningJob

SKIPPED_LISTED = 100


@contextmanager
def result_file(context: Context, job: RunningJob, name: str, result: dict[str, Any]) -> Iterator[IO[bytes]]:
    """Finishes the job once the block has written the file, with whatever is in `result` by then."""
    key = _new_key(job)
    with context.blobs.writing(key) as file:
        yield file
        described = {"key": key, "name": name, "size": file.seek(0, os.SEEK_END)}
    job.commit(lambda session: job.finish(session, None, result | {"file": described}))


@contextmanager
def result_zip(context: Context, job: RunningJob, name: str, result: dict[str, Any]) -> Iterator[Sink]:
    with result_file(context, job, name, result) as file, zipfile.ZipFile(file, "w") as archive:
        yield ZipSink(archive)


def skipped_records(context: Context, job: RunningJob, lines: Sequence[str]) -> dict[str, Any]:
    """For a job's result: the first of them, their number and, if there are more, a file with all."""
    result: dict[str, Any] = {"skipped": lines[:SKIPPED_LISTED], "skipped_count": len(lines)}
    if len(lines) > SKIPPED_LISTED:
        context.blobs.put(key := _new_key(job), text := "".join(f"{line}\n" for line in lines).encode())
        result["file"] = {"key": key, "name": f"skipped-{job.id}.txt", "size": len(text)}
    return result


def _new_key(job: RunningJob) -> str:
    return f"downloads/{job.id}/{uuid.uuid4().hex}"
