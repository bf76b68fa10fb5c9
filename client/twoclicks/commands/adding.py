"""`twoclicks add`: imports a folder that is on this machine, by the job that the service runs."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError

from twoclicks.commands.opening import load_service_settings, open_database
from twoclicks_core import jobs
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UserError
from twoclicks_core.names import as_name, fold
from twoclicks_core.staged_uploads import StagedUpload
from twoclicks_core.tables import Job, JobLog, Project
from twoclicks_core.upkeep.pairing import WrongStoreError, is_own_store, renew_pairing
from twoclicks_worker.context import Context
from twoclicks_worker.job_runner import CANCEL_CHECK_SECONDS, JobRunner
from twoclicks_worker.projects.leftovers import remove_leftovers

POLL_SECONDS = 0.3


def add(folder: Path, project: str, data: Path | None, format: str | None, replace: bool) -> None:
    if not folder.exists():
        raise InputError(f"There is no folder or zip {folder}. Check the path.")
    settings = load_service_settings(data=data)
    os.environ.update(settings.as_environment())
    with open_database(settings) as database:
        # Only the mark will do, as an old copy of the store has the images too.
        if not is_own_store(database, settings.blobs):
            raise WrongStoreError("If the store is new or has moved, start `twoclicks serve` on it first.")
        renew_pairing(database, settings.blobs)
        context = Context(settings, database)
        project_id, is_new = _find_or_make(database, name := as_name(project))
        try:
            options = {"format": format, "existing": "replace" if replace else "keep"}
            result = _run_import(context, project_id, folder, options)
        except BaseException:
            if is_new:
                _remove_if_empty(database, project_id)
            raise
        finally:
            remove_leftovers(context)
    if is_new:
        print(f"Made the project {name}.")
    skipped = result["skipped"]
    if "file" in result:
        skipped = (settings.blobs.get(result["file"]["key"]) or b"").decode().splitlines()
    for line in skipped:
        print(f"Skipped {line}", file=sys.stderr)
    print(
        f"Read as {result['format']}. Images: {result['images']}. New: {result['new_images']}. "
        f"Given labels: {result['labelled']}. Records skipped: {len(skipped)}."
    )
    for note in result["notes"]:
        print(note)


def _run_import(context: Context, project_id: int, folder: Path, options: dict[str, Any]) -> dict[str, Any]:
    """The job's result."""
    upload = StagedUpload.create(context.blobs, project_id, folder)
    with context.database.write() as session:
        session.add(
            job := Job(project_id=project_id, kind="import", options=options | {"import_id": upload.id})
        )
        session.flush()
        # At once, as a worker on another machine would not find the folder.
        attempt = jobs.claim(session, job.id, context.name)
    assert attempt
    job = _follow(context.database, JobRunner(context, "twoclicks_worker.tasks"), attempt)
    upload.discard()
    if job.state != "done" or job.result is None:
        raise UserError(job.error or "The import was cancelled. Nothing was added.")
    return job.result


def _find_or_make(database: Database, name: str) -> tuple[int, bool]:
    """The project's id, and whether it is new."""
    with database.write() as session:
        projects = session.scalars(select(Project).where(Project.deleted_at.is_(None)))
        ids = [project.id for project in projects if fold(project.name) == fold(name)]
        if len(ids) > 1:
            raise InputError(f"{len(ids)} projects are named {name}. Rename the one that you mean.")
        if ids:
            return ids[0], False
        session.add(project := Project(name=name))
    return project.id, True


def _remove_if_empty(database: Database, project_id: int) -> None:
    ended = select(Job.id).where(Job.project_id == project_id, Job.state.in_(["failed", "cancelled"]))
    # A service's worker looks at a job's row once more after it has ended.
    time.sleep(2 * CANCEL_CHECK_SECONDS)
    # The database refuses if anything else is in it: a running service shows the project to admins at once.
    with suppress(IntegrityError), database.write() as session:
        session.execute(delete(JobLog).where(JobLog.job_id.in_(ended)))
        session.execute(delete(Job).where(Job.id.in_(ended)))
        session.execute(delete(Project).where(Project.id == project_id))


def _follow(database: Database, runner: JobRunner, attempt: jobs.Attempt) -> Job:
    """The job once it has ended. If it is interrupted, this process or a service's worker starts it again."""
    shown, job_id = "", attempt.job_id
    (thread := threading.Thread(target=runner.run_claimed, args=[attempt], daemon=True)).start()
    while True:
        try:
            with database.read() as session:
                job = session.get_one(Job, job_id)
            if job.has_ended:
                if thread.is_alive():
                    thread.join()
                return job
            if job.state == "queued" and not thread.is_alive():
                (thread := threading.Thread(target=runner.run, args=[job_id], daemon=True)).start()
            if (line := f"{job.phase}: {job.progress // 0.1 / 10:.0%}") != shown and job.state == "running":
                print(shown := line, file=sys.stderr)
            time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:
            # In its last step it cannot be cancelled, and is followed to its end.
            with suppress(KeyboardInterrupt), database.write() as session:
                jobs.cancel(session, job_id)
