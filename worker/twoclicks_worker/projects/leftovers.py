"""Removes what jobs leave behind. A job cannot see to that itself, as a cancel kills its process."""

import shutil
from pathlib import Path

from sqlalchemy import delete, func, select

from twoclicks_core.tables import Job, Project, PseudoRun
from twoclicks_core.upkeep.temporary_files import UNFINISHED, remove_job_files, remove_uploads
from twoclicks_worker.context import Context
from twoclicks_worker.projects.archive_leftovers import remove_failed_restores

_LOCAL_FOLDERS = _WORK, _CHECKPOINTS = "work", "checkpoints"


def work_folder(context: Context, job_id: int) -> Path:
    """On this machine alone."""
    return context.settings.data / _WORK / str(job_id)


def checkpoint_file(context: Context, job_id: int) -> Path:
    return context.settings.data / _CHECKPOINTS / str(job_id) / "checkpoint.safetensors"


def remove_leftovers(context: Context) -> None:
    remove_local_folders(context)
    # A new database knows nothing of what a full store holds.
    if context.database.first(select(Project.id).limit(1)) is None:
        return
    _remove_runs(context)
    remove_uploads(context.database, context.blobs)
    remove_job_files(context.database, context.blobs)
    remove_failed_restores(context)


def remove_local_folders(context: Context) -> None:
    """Those of jobs that have ended."""
    # Listed first, or a job that starts in between would be taken for ended.
    folders = [folder for name in _LOCAL_FOLDERS for folder in context.settings.data.glob(f"{name}/[0-9]*/")]
    if not folders:
        return
    with context.database.read() as session:
        needed = set(map(str, session.scalars(select(Job.id).where(UNFINISHED))))
    for folder in folders:
        if folder.name.isdecimal() and folder.name not in needed:
            shutil.rmtree(folder, ignore_errors=True)


def _remove_runs(context: Context) -> None:
    """Pseudo-labels that are replaced, or will never be whole."""
    newest = select(func.max(PseudoRun.id))
    current = newest.where(PseudoRun.finished_at.is_not(None)).group_by(PseudoRun.project_id)
    growing = newest.where(PseudoRun.job_id.in_(select(Job.id).where(UNFINISHED))).group_by(PseudoRun.job_id)
    with context.database.read() as session:
        useless = select(PseudoRun.id).where(PseudoRun.id.not_in(current), PseudoRun.id.not_in(growing))
        runs = session.scalars(useless).all()
    for run_id in runs:
        with context.database.write() as session:
            session.execute(delete(PseudoRun).where(PseudoRun.id == run_id))
