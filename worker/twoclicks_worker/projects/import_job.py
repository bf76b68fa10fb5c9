"""Previews and imports an upload.

An import does all that can fail, or take long, without touching the project: it stores the images, and lists
the changes in a file. One transaction then makes the classes and starts the job's journal. From there the job
cannot be cancelled, and any later attempt, on any machine, goes on from the journal. So no transaction is
long enough to hold up a save, yet the project gets part of an import only if the job runs out of tries.
"""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, override

from sqlalchemy.orm import Session

from twoclicks_core.batch_writes import with_gaps
from twoclicks_core.blobs import BlobStore, FolderStore, StoreError, on_disk
from twoclicks_core.examples import Example
from twoclicks_core.intake import Stored, image_digest, store_image
from twoclicks_core.outages import cannot_write, patiently
from twoclicks_core.tables import Job
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.projects.import_reading import Survey, name_of
from twoclicks_worker.projects.import_writing import ROWS_A_WRITE, Batch, Entry
from twoclicks_worker.projects.job_files import skipped_records
from twoclicks_worker.projects.job_steps import track
from twoclicks_worker.projects.leftovers import work_folder

BYTES_A_WRITE = 2**20
WAITING_BYTES = 2**30
"""Of new images, on this machine's disk, before they are sent to S3."""
_STORED_AT, _WRITING_FROM = 0.8, 0.85
_PLACING, _WRITING = "Putting the files in place", "Adding to the project"


def run_preview(context: Context, job: RunningJob) -> None:
    def identify(example: Example) -> Stored:
        return Stored(name_of(example), image_digest(on_disk(example.path)), None, *example.size)

    survey = Survey(context, job)
    for _ in survey.entries(track(job, "Comparing with the project", survey.examples, 0.1, 1), identify):
        pass
    result = survey.summary() | skipped_records(context, job, survey.skipped)
    job.commit(lambda session: job.finish(session, None, result))


def run_import(context: Context, job: RunningJob) -> None:
    journal = job.journal or _prepare(context, job)
    # From here it waits for room too, or a short spell of full disk would use up its tries.
    plan = patiently(partial(context.blobs.file, journal["plan"]), cannot_write)
    size, new_ids = plan.stat().st_size, dict(journal["new_ids"])
    with plan.open("rb") as file:
        file.seek(journal["offset"])
        for lines in with_gaps(_batches(file)):
            journal = journal | {"offset": file.tell()}
            while not patiently(partial(_write, context, job, lines, new_ids, journal), cannot_write):
                pass
            job.report(_WRITING, _WRITING_FROM + (1 - _WRITING_FROM) * file.tell() / size)

    def finish(session: Session) -> None:
        result = journal["result"]
        if options := job.options.get("export"):
            # The long worker looks for queued jobs by itself.
            session.add(export := Job(project_id=job.project_id, kind="export", options=options))
            session.flush()
            result = result | {"export_job_id": export.id}
        job.finish(session, None, result)

    job.commit(finish, cannot_write)
    shutil.rmtree(work_folder(context, job.id), ignore_errors=True)
    with suppress(StoreError):
        context.blobs.delete_folder(f"scratch/{job.id}")


def _prepare(context: Context, job: RunningJob) -> dict[str, Any]:
    """Gives the journal that it has started."""
    survey = Survey(context, job)
    survey.classes.check_room()
    # An attempt that was wrongly taken for dead may still be writing, so each has its own files.
    attempt = uuid.uuid4().hex
    blobs = _NewBlobs(work_folder(context, job.id) / attempt, context.blobs)
    examples = blobs.making_room(track(job, "Storing images", survey.examples, 0.05, _STORED_AT))
    with context.blobs.writing(plan_key := f"scratch/{job.id}/{attempt}.jsonl") as plan:
        for entry in survey.entries(
            examples, lambda one: store_image(blobs, name_of(one), on_disk(one.path))
        ):
            plan.write(entry.model_dump_json().encode() + b"\n")
    blobs.publish(job)
    result = survey.summary() | skipped_records(context, job, survey.skipped)
    with context.database.write() as session:
        new_ids = survey.classes.create(session, job.project_id)
        for key, entry in zip(survey.classes.names, result["classes"], strict=True):
            entry["class_id"] = survey.classes.existing_id(key)
        journal = {"plan": plan_key, "offset": 0, "new_ids": new_ids, "result": result}
        job.keep_journal(session, journal)
    return journal


def _batches(file: IO[bytes]) -> Iterator[list[bytes]]:
    lines, size = [], 0
    while line := file.readline():
        lines.append(line)
        size += len(line)
        if len(lines) == ROWS_A_WRITE or size > BYTES_A_WRITE:
            yield lines
            lines, size = [], 0
    if lines:
        yield lines


def _write(
    context: Context,
    job: RunningJob,
    lines: Sequence[bytes],
    new_ids: dict[int, int],
    journal: dict[str, Any],
) -> bool:
    batch = Batch(job, [Entry.model_validate_json(line) for line in lines])
    with context.database.read() as session:
        # A write that seemed to fail may have worked, and people may have saved since.
        if (session.get_one(Job, job.id).journal or journal)["offset"] >= journal["offset"]:
            return True
        batch.plan(session, new_ids)
    with context.database.write() as session:
        if written := batch.write(session):
            job.keep_journal(session, journal)
    return written


class _NewBlobs(FolderStore):
    """Kept apart from the service's until all are there, so that a cancelled import takes up no room.

    A store that is not on this machine gets them in parts, as the machine's disk may be the smaller.
    """

    def __init__(self, root: Path, service: BlobStore) -> None:
        super().__init__(root)
        self._service, self._is_near = service, isinstance(service, FolderStore)
        self._waiting: set[str] = set()
        self._bytes = 0

    @override
    def put(self, key: str, content: bytes | IO[bytes], *, durable: bool = True) -> None:
        # Flushed together, they take a fraction of the time.
        super().put(key, content, durable=False)
        self._waiting.add(key)
        self._bytes += 0 if self._is_near else self.file(key).stat().st_size

    @override
    def exists(self, key: str) -> bool:
        # To ask S3 about one file at a time takes longer than to check the file again.
        return key in self._waiting or (self._is_near and self._service.exists(key))

    def making_room(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            if self._bytes > WAITING_BYTES:
                list(self._service.take(self, self._hand_over()))
            yield example

    def publish(self, job: RunningJob) -> None:
        job.report(_PLACING, _STORED_AT)  # A job that was cancelled stops here.
        keys = self._hand_over()
        for _ in track(job, _PLACING, self._service.take(self, keys), _STORED_AT, _WRITING_FROM, len(keys)):
            pass

    def _hand_over(self) -> list[str]:
        keys, self._waiting, self._bytes = list(self._waiting), set(), 0
        return keys
