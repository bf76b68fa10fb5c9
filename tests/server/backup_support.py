"""Runs the commands on an installation, and looks at what it holds."""

import pytest
from sqlalchemy import select

from tests.support.commands import run
from twoclicks_core.backups.rows import KEPT


def command(settings, line):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.as_environment().items():
            patch.setenv(name, value)
        run(line)


def refusal(settings, line):
    with pytest.raises(SystemExit) as stop:
        command(settings, line)
    return stop.value.code


def rows(database):
    """By table, apart from the audit trail, to which each command adds."""
    with database.read() as session:
        return {
            table.name: [
                dict(row) for row in session.execute(select(table).order_by(*table.primary_key)).mappings()
            ]
            for table in KEPT
            if table.name != "audit_events"
        }


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }


def keys(blobs, folder=""):
    return {entry.key for entry in blobs.entries(folder)}
