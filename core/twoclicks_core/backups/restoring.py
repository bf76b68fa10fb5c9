"""Puts a backup into a service: checked first, then its files, then all its rows in one transaction."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from twoclicks_core.backups.files import ChecksumError, checksum_in, copy_file, for_each_file, stored_checksum
from twoclicks_core.backups.folder import MANIFEST, BackupFolder, Manifest
from twoclicks_core.backups.rows import REPLACED, Report, copy_rows, open_snapshot
from twoclicks_core.backups.settling import settle
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UnavailableError
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Image, Job, Membership, Project, Token, User, now
from twoclicks_core.upkeep.collection import review_trash
from twoclicks_core.upkeep.machine import snapshot_folder
from twoclicks_core.upkeep.pairing import pair_anew, renew_pairing
from twoclicks_core.workers import SILENCE


class Backup:
    def __init__(self, source: Path) -> None:
        """Raises InputError unless `source` is a finished backup that this release can read."""
        self._folder = BackupFolder(source)
        if (manifest := self._folder.manifest()) is None:
            raise InputError(
                f"{source} has no {MANIFEST}, so it is not a backup, or one that was cut short. "
                "Give a folder that `twoclicks backup` has finished."
            )
        self.manifest: Manifest = manifest
        self._missing = set(manifest.missing)

    def restore(self, settings: Settings, database: Database, report: Report, *, replace: bool) -> None:
        with database.read() as session:
            _check_target(session, replace)

        def check(key: str) -> None:
            self._folder.check(key, self._checksum(key))

        def copy(key: str) -> None:
            # One that is there already is read, so that a restore also mends a damaged store.
            if stored_checksum(settings.blobs, key) != self._checksum(key):
                try:
                    copy_file(self._folder, settings.blobs, key, self._checksum(key))
                except ChecksumError:
                    raise self._folder.damaged(key) from None

        with snapshot_folder(settings) as scratch:
            self._folder.get_tables(self.manifest, scratch / "tables")
            with open_snapshot(scratch / "tables") as snapshot:
                with snapshot.write(patient=True) as session:
                    settle(session)
                self._for_each(snapshot, check, "Checking the backup", report)
                self._for_each(snapshot, copy, "Copying images and models", report)
                with snapshot.read() as source, database.write(patient=True) as session:
                    _check_target(session, replace)
                    shut_out = session.scalars(select(User).where(User.shut_out_at.is_not(None))).all()
                    session.expunge_all()
                    for table in reversed(REPLACED):
                        session.execute(table.delete())
                    copy_rows(source.connection(), session.connection(), report)
                    _shut_out_again(session, shut_out)
                    pair_anew(session)
        # They are filed under ids that may now stand for other projects.
        settings.blobs.delete_folder("uploads")
        # A file that was found present may have been collected before its row was there.
        review_trash(database, settings.blobs, renew_pairing(database, settings.blobs))

    def _checksum(self, key: str) -> str | None:
        return checksum_in(key) or self.manifest.checksums.get(key)

    def _for_each(
        self, snapshot: Database, action: Callable[[str], None], phase: str, report: Report
    ) -> None:
        def unless_lost(key: str) -> None:
            if key not in self._missing:
                action(key)

        deque(for_each_file(snapshot, unless_lost, phase, report), maxlen=0)


def _shut_out_again(session: Session, people: Sequence[User]) -> None:
    """Known by name or by sign-on. Never the admin, as nobody could let them in again."""
    for person in people:
        is_same = User.folded_name == person.folded_name
        if person.sso_subject:
            is_same |= User.sso_subject == person.sso_subject
        ids = session.scalars(
            select(User.id).where(is_same, ~User.is_admin, User.shut_out_at.is_(None))
        ).all()
        if ids:
            session.execute(update(User).where(User.id.in_(ids)).values(shut_out_at=person.shut_out_at))
            for table in Token, Membership:
                session.execute(delete(table).where(table.user_id.in_(ids)))
            session.execute(update(Image).where(Image.assignee_id.in_(ids)).values(assignee_id=None))


def _check_target(session: Session, replace: bool) -> None:
    projects, users = (session.scalar(select(func.count(table.id))) or 0 for table in (Project, User))
    if not replace and (projects or users > 1):
        raise InputError(
            f"The service already has work (projects: {projects}, accounts: {users}), so nothing was "
            "restored. Restore into a new service, or back this one up and then add --replace."
        )
    # It would go on to write rows under ids that have come to stand for something else.
    running = select(Job.id).where(Job.state == "running", Job.heartbeat_at > now() - SILENCE)
    if job_id := session.scalar(running.limit(1)):
        raise UnavailableError(
            f"Job {job_id} is running, so nothing was restored. Cancel it or let it end, then try again."
        )
