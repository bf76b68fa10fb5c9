"""Removes what jobs leave behind. A job cannot see to that itself, as a cancel kills its process."""

import shutil
from pathlib import Path

from sqlalchemy import delete, func, select

from twoclicks_core.tables import Job, PseudoRun
from twoclicks_worker.context import Context


def checkpoint_folder(context: Context, job_id: int | None = None) -> Path:
    """Of one job, or the one that holds them all."""
    root = context.settings.data / "checkpoints"
    return root if job_id is None else root / str(job_id)


def checkpoint_file(context: Context, job_id: int) -> Path:
    return checkpoint_folder(context, job_id) / "checkpoint.safetensors"


def remove_leftovers(context: Context) -> None:
    """The checkpoints of jobs that have ended, and pseudo-labels that are replaced or will never be whole."""
    # Listed first, or a job that starts in between would be taken for ended.
    folders = list(checkpoint_folder(context).glob("*/"))
    unfinished = select(Job.id).where(Job.state.in_(["queued", "running"]))
    newest = select(func.max(PseudoRun.id))
    current = newest.where(PseudoRun.finished_at.is_not(None)).group_by(PseudoRun.project_id)
    growing = newest.where(PseudoRun.job_id.in_(unfinished)).group_by(PseudoRun.job_id)
    with context.database.read() as session:
        needed = {checkpoint_folder(context, job_id) for job_id in session.scalars(unfinished)}
        useless = select(PseudoRun.id).where(PseudoRun.id.not_in(current), PseudoRun.id.not_in(growing))
        runs = session.scalars(useless).all()
    for folder in set(folders) - needed:
        shutil.rmtree(folder, ignore_errors=True)
    for run_id in runs:
        with context.database.write() as session:
            session.execute(delete(PseudoRun).where(PseudoRun.id == run_id))
