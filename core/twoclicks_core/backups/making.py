"""Makes a backup, or brings one up to date, while the service runs."""

from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core import schema
from twoclicks_core.backups.files import WHOLE_PROJECTS, ChecksumError, checksum_in, copy_file, for_each_file
from twoclicks_core.backups.folder import VERSION, BackupFolder, Manifest
from twoclicks_core.backups.rows import Report, copy_rows, open_snapshot
from twoclicks_core.blobs import BlobStore
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Image, LabelRevision, Project, User, now
from twoclicks_core.upkeep.caches import remove_partial_files
from twoclicks_core.upkeep.machine import snapshot_folder

MOST_MISSING = 1000


@dataclass
class Copied:
    checksums: dict[str, str]
    missing: list[str]
    files: int = 0
    new_files: int = 0


def make_backup(settings: Settings, database: Database, out: Path, report: Report) -> Copied:
    """Until it returns, the folder holds the backup that it held before."""
    _check_source(database)
    folder = BackupFolder(out)
    with snapshot_folder(settings) as scratch, folder.held():
        earlier = folder.manifest()
        with open_snapshot(scratch / "tables") as snapshot:
            with database.read() as session, snapshot.write(patient=True) as copy:
                if earlier:
                    _check_follows(session, earlier, out)
                made_at = now()
                copy_rows(session.connection(), copy.connection(), report)
                newest = _newest_rows(copy)
            remove_partial_files(out, older_than=0)
            copied = _copy_files(snapshot, settings.blobs, folder, earlier, report)
        tables, checksum = folder.put_tables(scratch / "tables")
        manifest = Manifest(
            format="twoclicks backup",
            version=VERSION,
            revision=schema.revisions()[-1],
            release=version("twoclicks"),
            made_at=made_at,
            tables=tables,
            checksums={tables: checksum} | copied.checksums,
            missing=copied.missing,
            newest=newest,
        )
        folder.finish(manifest)
    return copied


def _check_source(database: Database) -> None:
    revision = database.revision()
    if revision and schema.age_of(revision) == "older":
        raise InputError(
            "The database is from an older release, so no backup was made. Back it up with that release, "
            "or first start this one's `twoclicks serve`, which updates it."
        )
    if not (revision and any(database.first(select(table.id).limit(1)) for table in (User, Project))):
        raise InputError(
            "The service has no accounts and no projects, so there is nothing to back up. "
            "Give this command the same --data and TWOCLICKS_ settings as `serve`."
        )


def _newest_rows(session: Session) -> dict[str, tuple[int, datetime]]:
    """Of tables whose rows are never removed."""
    queries = {
        "images": select(Image.id, Image.created_at).order_by(Image.id.desc()),
        "label_revisions": select(LabelRevision.id, LabelRevision.created_at)
        .join(Image, Image.id == LabelRevision.image_id)
        .order_by(LabelRevision.id.desc()),
    }
    whole = Image.project_id.in_(WHOLE_PROJECTS)
    rows = {name: session.execute(query.where(whole).limit(1)).first() for name, query in queries.items()}
    return {name: (row.id, row.created_at) for name, row in rows.items() if row}


def _check_follows(session: Session, earlier: Manifest, out: Path) -> None:
    """So that a nightly backup of a service that has lost its data cannot replace the only good copy."""
    for table in Image, LabelRevision:
        if newest := earlier.newest.get(table.__tablename__):
            row_id, created_at = newest
            if session.scalar(select(table.created_at).where(table.id == row_id)) != created_at:
                raise InputError(
                    f"The backup in {out} has work that this service lacks, so it was left as it is. "
                    "It is of another service, or of a later state of this one. Give --out a new folder."
                )


def _copy_files(
    snapshot: Database, blobs: BlobStore, folder: BackupFolder, earlier: Manifest | None, report: Report
) -> Copied:
    known = earlier.checksums if earlier else {}

    def copy(key: str) -> tuple[str, str | None, bool]:
        """Its key, its checksum unless it is lost, and whether it was copied now."""
        checksum = checksum_in(key) or known.get(key)
        if checksum and folder.exists(key):
            return key, checksum, False
        try:
            return key, copy_file(blobs, folder, key, checksum), True
        except FileNotFoundError, ChecksumError:
            return key, None, False

    copied = Copied({}, [])
    for key, checksum, is_new in for_each_file(snapshot, copy, "Copying images and models", report):
        if checksum is None:
            copied.missing.append(key)
            if len(copied.missing) > MOST_MISSING:
                raise InputError(
                    f"Over {MOST_MISSING:,} images and models are missing from the store, such as {key}, "
                    "so no backup was made. Give this command the same TWOCLICKS_STORAGE as `serve`."
                )
            continue
        copied.files += 1
        copied.new_files += is_new
        if not checksum_in(key):
            copied.checksums[key] = checksum
    return copied
