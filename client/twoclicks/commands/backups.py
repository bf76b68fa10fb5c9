"""`twoclicks backup` and `twoclicks restore`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from twoclicks.commands.opening import load_service_settings, open_database
from twoclicks.commands.terminal import Bars
from twoclicks_core.audit import record_command
from twoclicks_core.backups.folder import MANIFEST
from twoclicks_core.backups.making import make_backup
from twoclicks_core.backups.restoring import Backup
from twoclicks_core.errors import UnavailableError, UserError
from twoclicks_core.outages import is_disk_full
from twoclicks_server.accounts import needs_setup


def backup(out: Path, data: Path | None) -> None:
    settings = load_service_settings(data=data)
    with open_database(settings, "never") as database:
        with _explained("The backup was not finished, and an earlier one in the folder is still whole"):
            copied = make_backup(settings, database, out, Bars().report)
        record_command(database, "backup", f"Made a backup in {out.absolute()}.")
    print(f"Made a backup in {out}. Images and models: {copied.files}. Copied now: {copied.new_files}.")
    if copied.missing:
        raise UserError(
            f"It lacks the files that are missing or damaged in the store ({len(copied.missing)}, listed in "
            f"{out / MANIFEST}). Check TWOCLICKS_STORAGE, or copy them into the store from an older backup."
        )


def restore(source: Path, data: Path | None, replace: bool) -> None:
    found = Backup(source)
    settings = load_service_settings(data=data)
    with open_database(settings) as database:
        with _explained("The restore was not finished"):
            found.restore(settings, database, Bars().report, replace=replace)
        made = f"the backup {source.absolute()}, made {found.manifest.made_at:%Y-%m-%d %H:%M} UTC"
        record_command(database, "restore", f"Restored {made}.")
        with database.read() as session:
            if needs_setup(session):
                advice = "Its admin has no password: start `twoclicks serve` anew for a link that sets one."
            else:
                advice = "Sign in with an account from the backup."
    print(f"Restored {made}. Its images and models are in {settings.storage}. {advice}")
    if missing := found.manifest.missing:
        print(
            f"It lacks files that were already lost ({len(missing)}, listed in {source / MANIFEST}).",
            file=sys.stderr,
        )


@contextmanager
def _explained(outcome: str) -> Iterator[None]:
    try:
        yield
    except (OSError, DBAPIError) as error:
        if is_disk_full(error):
            raise UnavailableError(
                f"{outcome}: a disk is full. Make room, also for a copy of the tables in the data folder, "
                "and run it again."
            ) from None
        if isinstance(error, OSError):
            raise
        cause = str(error.orig).partition("\n")[0]  # Its further lines may quote a row.
        raise UnavailableError(f"{outcome}: the database failed ({cause}). Run it again.") from None
