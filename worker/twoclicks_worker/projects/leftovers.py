"""Removes what jobs leave behind. A job cannot see to that itself, as a cancel kills its process."""

import shutil
from pathlib import Path

from sqlalchemy import delete, func, select

from twoclicks_core.batch_writes import write_in_batches
from twoclicks_core.pseudo_labels import copy_easiness
from twoclicks_core.tables import UNFINISHED, Job, Project, PseudoLabel, PseudoRun
from twoclicks_core.upkeep.temporary_files import remove_job_files, remove_uploads
from twoclicks_worker.context import Context
from twoclicks_worker.projects.archive_leftovers import remove_failed_restores

_LOCAL_FOLDERS = _WORK, _CHECKPOINTS = "work", "checkpoints"
_NEWEST = select(func.max(PseudoRun.id)).correlate(None)
_CURRENT = _NEWEST.where(PseudoRun.finished_at.is_not(None)).group_by(PseudoRun.project_id)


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
    _complete_runs(context)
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
    growing = _NEWEST.where(PseudoRun.job_id.in_(select(Job.id).where(UNFINISHED))).group_by(PseudoRun.job_id)
    with context.database.read() as session:
        useless = select(PseudoRun.id).where(PseudoRun.id.not_in(_CURRENT), PseudoRun.id.not_in(growing))
        runs = session.scalars(useless).all()
    for run_id in runs:
        own = PseudoLabel.run_id == run_id
        with context.database.read() as session:
            image_ids = session.scalars(select(PseudoLabel.image_id).where(own)).all()
        write_in_batches(context.database, delete(PseudoLabel).where(own), PseudoLabel.image_id, image_ids)
        with context.database.write() as session:
            session.execute(delete(PseudoRun).where(PseudoRun.id == run_id))


def _complete_runs(context: Context) -> None:
    """Those whose job was cut short just after they had become current."""
    cut_short = select(PseudoRun.project_id).join(Job).where(Job.state.in_(["failed", "cancelled"]))
    with context.database.read() as session:
        project_ids = session.scalars(cut_short.where(PseudoRun.id.in_(_CURRENT))).all()
    for project_id in project_ids:
        copy_easiness(context.database, project_id)
