"""Removes the store's uploads, downloads, scratch files and live models once they have served."""

from datetime import datetime, timedelta

from sqlalchemy import select

from twoclicks_core.blobs import BlobStore
from twoclicks_core.database import Database
from twoclicks_core.staged_uploads import DOWNLOAD_LIFE, UPLOAD_LIFE, StagedUpload, discard_upload, last_use
from twoclicks_core.tables import UNFINISHED, Job, Project, now

OLD_LIVE_MODEL_LIFE = timedelta(hours=1)


def remove_uploads(database: Database, blobs: BlobStore) -> None:
    """One whose key is among a job's options goes when that job ends. Others go once they are old."""
    # Listed first, or one whose job starts in between would be taken for unused.
    if not (uploads := blobs.children("uploads")):
        return
    needed, used = set(), set()
    with database.read() as session:
        recent = select(Job.project_id, Job.options, UNFINISHED)
        for project_id, options, is_unfinished in session.execute(
            recent.where(UNFINISHED | (Job.finished_at > now() - UPLOAD_LIFE))
        ):
            keys = {value for value in options.values() if isinstance(value, str)}
            if is_unfinished:
                needed |= {*keys, StagedUpload(blobs, project_id, options.get("import_id", "")).key}
            else:
                used |= keys
    for key in uploads:
        if key not in needed and (key in used or _is_unused_for(blobs, key, UPLOAD_LIFE)):
            discard_upload(blobs, key)


def remove_job_files(database: Database, blobs: BlobStore) -> None:
    """Scratch files go when their job ends, as do the downloads of one that did not succeed."""
    for key in *blobs.children("scratch"), *blobs.children("downloads"):
        folder, _, name = key.partition("/")
        if not (name.isdecimal() and int(name) < 2**31):
            continue
        with database.read() as session:
            job = session.get(Job, int(name))
        if job is None:
            if _is_unused_for(blobs, key, DOWNLOAD_LIFE):
                blobs.delete_folder(key)
            continue
        if not job.has_ended:
            continue
        if folder == "downloads" and job.state == "done" and job.finished_at:
            if job.finished_at > now() - DOWNLOAD_LIFE:
                continue
            with database.write() as session:
                forget_download(session.get_one(Job, job.id))
        blobs.delete_folder(key)


def forget_download(job: Job) -> None:
    job.result = {name: value for name, value in (job.result or {}).items() if name != "file"}


def remove_old_live_models(database: Database, blobs: BlobStore, paired_since: datetime) -> None:
    """A refit removes the one before, unless its worker is killed."""
    stored = list(blobs.entries("live"))
    with database.read() as session:
        current = set(session.scalars(select(Project.live_key)))
    # One from before the pairing may be another database's, so its owner gets time to come back.
    earliest = paired_since.timestamp() if paired_since > now() - DOWNLOAD_LIFE else 0
    latest = (now() - OLD_LIVE_MODEL_LIFE).timestamp()
    blobs.delete_many(
        one.key for one in stored if one.key not in current and earliest < one.modified < latest
    )


def _is_unused_for(blobs: BlobStore, key: str, length: timedelta) -> bool:
    """Of a blob or a folder. An empty folder may be one that is just being made."""
    mark = last_use(blobs, key)
    used_at = mark.modified if mark else max((entry.modified for entry in blobs.entries(key)), default=None)
    return used_at is not None and used_at < (now() - length).timestamp()
