"""The jobs that write a project's archive and that restore one."""

import shutil
import zipfile
from typing import Any

from sqlalchemy import CompoundSelect, Select, select, union
from sqlalchemy.orm import Session

from twoclicks_core import tables
from twoclicks_core.archives import records
from twoclicks_core.archives.reading import open_archive
from twoclicks_core.blobs import FolderStore, image_key
from twoclicks_core.errors import UnavailableError
from twoclicks_core.formats.sinks import ZipSink
from twoclicks_core.formats.zip_writing import safe_name
from twoclicks_core.label_store import ROWS_AT_ONCE
from twoclicks_core.pseudo_labels import current_run
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.projects.archive_leftovers import discard_restored
from twoclicks_worker.projects.job_files import result_file
from twoclicks_worker.projects.leftovers import work_folder
from twoclicks_worker.projects.restoring import Restoration

_RECORDS_SHARE = 0.2
"""Of the progress bar."""


def run_archive(context: Context, job: RunningJob) -> None:
    with context.database.read() as session:
        project = records.Project.model_validate(session.get_one(tables.Project, job.project_id))
    result: dict[str, Any] = {}
    name = f"{safe_name(project.name)}.twoclicks.zip"
    with result_file(context, job, name, result) as file, zipfile.ZipFile(file, "w") as archive:
        sink = ZipSink(archive)
        sink.put(records.MANIFEST, records.Manifest(project=project).model_dump_json(indent=2).encode())
        # One transaction, so that the archive is of one moment though people go on working.
        with context.database.read() as session:
            files = _write_records(session, job, sink, result)
        for number, (member, (key, title)) in enumerate(files.items()):
            job.report("Packing the files", _RECORDS_SHARE + (1 - _RECORDS_SHARE) * number / len(files))
            try:
                with context.blobs.reading(key) as blob, sink.open(member, packed=True) as copy:
                    shutil.copyfileobj(blob, copy)
            except FileNotFoundError:
                raise UnavailableError(
                    f"The file of {title} is missing from the server. Put {key} back from a backup."
                ) from None


def run_restore(context: Context, job: RunningJob) -> None:
    waiting = FolderStore(work_folder(context, job.id))
    # An attempt that was interrupted may have come part of the way.
    discard_restored(context.database, job.project_id)
    shutil.rmtree(waiting.root, ignore_errors=True)
    with (
        context.blobs.borrowed(job.options["upload"]) as path,
        path.open("rb") as file,
        open_archive(file) as archive,
    ):
        Restoration(context, job, archive, waiting).run()


def _write_records(
    session: Session, job: RunningJob, sink: ZipSink, result: dict[str, Any]
) -> dict[str, tuple[str, str]]:
    """Gives the files that they need: by name in the archive, the blob's key and whose it is."""
    queries, files = _queries(session, job.project_id), {}
    result |= {"images": 0, "models": 0}
    for number, (kind, query) in enumerate(queries.items()):
        in_order = query.order_by(*kind.table.__table__.primary_key)
        with sink.open(kind.file()) as file:
            for row in session.scalars(in_order.execution_options(yield_per=ROWS_AT_ONCE)):
                job.report("Writing the labels", _RECORDS_SHARE * number / len(queries))
                file.write(kind.model_validate(row).model_dump_json(exclude_unset=True).encode() + b"\n")
                if isinstance(row, tables.Image):
                    result["images"] += row.deleted_at is None
                    for digest in filter(None, (row.digest, row.original_digest)):
                        files[records.image_file(digest)] = image_key(digest), row.name
                elif isinstance(row, tables.Model):
                    result["models"] += 1
                    files[records.model_file(row.id)] = row.blob_key, f"model {result['models']}"
    return files


def _queries(session: Session, project_id: int) -> dict[type[records.Record], Select[Any]]:
    def own(table: Any) -> Select[Any]:
        return select(table).where(table.project_id == project_id)

    def of_images(table: Any) -> Select[Any]:
        return select(table).where(table.image_id.in_(images.with_only_columns(tables.Image.id)))

    images, models = own(tables.Image), own(tables.Model)
    revisions, comments = of_images(tables.LabelRevision), of_images(tables.Comment)
    authors: CompoundSelect[Any] = union(
        images.with_only_columns(tables.Image.labelled_by_id),
        revisions.with_only_columns(tables.LabelRevision.user_id),
        comments.with_only_columns(tables.Comment.user_id),
    )
    run = current_run(session, project_id)
    runs = select(tables.PseudoRun).where(tables.PseudoRun.id == (run and run.id))
    jobs = union(
        models.with_only_columns(tables.Model.job_id), runs.with_only_columns(tables.PseudoRun.job_id)
    )
    return {
        records.Author: select(tables.User).where(tables.User.id.in_(authors)),
        records.LabelClass: own(tables.LabelClass),
        records.Image: images,
        records.Revision: revisions,
        records.Dismissal: of_images(tables.Dismissal),
        records.Comment: comments,
        records.Job: select(tables.Job).where(tables.Job.id.in_(jobs)),
        records.JobLog: select(tables.JobLog).where(tables.JobLog.job_id.in_(jobs)),
        records.Model: models,
        records.Promotion: own(tables.Promotion),
        records.PseudoRun: runs,
        records.PseudoLabel: select(tables.PseudoLabel).where(tables.PseudoLabel.run_id == (run and run.id)),
    }
