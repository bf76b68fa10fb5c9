"""Removes what jobs leave behind. A job cannot see to that itself, as a cancel kills its process."""

import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import delete, func, select

from twoclicks_core.staged_uploads import DOWNLOAD_LIFE, UPLOAD_LIFE, StagedUpload
from twoclicks_core.tables import Job, PseudoRun, now
from twoclicks_worker.context import Context
from twoclicks_worker.projects.archive_leftovers import remove_failed_restores

_UNFINISHED = Job.state.in_(["queued", "running"])


def checkpoint_folder(context: Context, job_id: int | None = None) -> Path:
    """Of one job, or the one that holds them all."""
    root = context.settings.data / "checkpoints"
    return root if job_id is None else root / str(job_id)


def checkpoint_file(context: Context, job_id: int) -> Path:
    return checkpoint_folder(context, job_id) / "checkpoint.safetensors"


def scratch_folder(context: Context, job_id: int) -> Path:
    """Beside the blobs, so that a file can be moved from it to them."""
    return context.blobs.file(f"scratch/{job_id}")


def remove_leftovers(context: Context) -> None:
    _remove_work_folders(context)
    _remove_runs(context)
    _remove_uploads(context)
    _remove_downloads(context)
    remove_failed_restores(context)


def _remove_work_folders(context: Context) -> None:
    """Those of jobs that have ended."""
    # Listed first, or a job that starts in between would be taken for ended.
    folders = [*checkpoint_folder(context).glob("*/"), *context.blobs.root.glob("scratch/*/")]
    with context.database.read() as session:
        needed = set(map(str, session.scalars(select(Job.id).where(_UNFINISHED))))
    _remove(folder for folder in folders if folder.name not in needed)


def _remove_runs(context: Context) -> None:
    """Pseudo-labels that are replaced, or will never be whole."""
    newest = select(func.max(PseudoRun.id))
    current = newest.where(PseudoRun.finished_at.is_not(None)).group_by(PseudoRun.project_id)
    growing = newest.where(PseudoRun.job_id.in_(select(Job.id).where(_UNFINISHED))).group_by(PseudoRun.job_id)
    with context.database.read() as session:
        useless = select(PseudoRun.id).where(PseudoRun.id.not_in(current), PseudoRun.id.not_in(growing))
        runs = session.scalars(useless).all()
    for run_id in runs:
        with context.database.write() as session:
            session.execute(delete(PseudoRun).where(PseudoRun.id == run_id))


def _remove_uploads(context: Context) -> None:
    """One whose key is among a job's options goes when that job ends. Others go once they are old."""
    paths = {f"uploads/{path.name}": path for path in context.blobs.root.glob("uploads/*")}
    if not paths:
        return
    needed, used = set(), set()
    with context.database.read() as session:
        for job in session.scalars(select(Job).where(_UNFINISHED | (Job.finished_at > now() - UPLOAD_LIFE))):
            keys = {value for value in job.options.values() if isinstance(value, str)}
            if job.finished_at:
                used |= keys
            else:
                needed |= {
                    *keys,
                    StagedUpload(context.blobs, job.project_id, job.options.get("import_id", "")).key,
                }
    _remove(path for key, path in paths.items() if key not in needed and (key in used or _is_old(path)))


def _remove_downloads(context: Context) -> None:
    """Old ones, and what failed and cancelled jobs had written."""
    for folder in list(context.blobs.root.glob("downloads/*/")):
        with context.database.read() as session:
            job = session.get(Job, int(folder.name))
        if job and job.state in ("queued", "running"):
            continue
        if job and job.state == "done" and job.finished_at:
            if job.finished_at > now() - DOWNLOAD_LIFE:
                continue
            with context.database.write() as session:
                rest = {name: value for name, value in (job.result or {}).items() if name != "file"}
                session.get_one(Job, job.id).result = rest
        _remove([folder])


def _is_old(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime > UPLOAD_LIFE.total_seconds()
    return False


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
