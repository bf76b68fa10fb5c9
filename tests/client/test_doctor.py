import os
from contextlib import closing
from datetime import timedelta

import pytest

from tests.support.installations import settings_from
from tests.support.servers import free_port
from twoclicks.commands import doctor as module
from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.tables import Worker, now
from twoclicks_core.workers import QUEUES


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Runs the doctor with these variables. Gives what it said of each part, and whether it passed."""

    def check(environment, *parts, fetch=False):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        try:
            module.doctor(list(parts), tmp_path, fetch)
            passed = True
        except UnavailableError:
            passed = False
        return dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()), passed

    umask = os.umask(0o022)
    yield check
    os.umask(umask)


def running(environment, data):
    with closing(Database(settings_from(environment, data=data).database_url)) as database:
        database.migrate()
        with database.write() as session:
            session.add(Worker(name="one", queues=list(QUEUES)))
    return environment


def test_a_working_installation_passes(installation, check, tmp_path):
    environment = running(installation.environment(), tmp_path)
    said, passed = check(environment, "database", "broker", "storage", "workers")
    assert passed, said
    assert "1 interactive, 1 background, 1 long" in said["workers"]


def test_weights_are_loaded_and_missing_ones_are_named(check, tmp_path):
    said, passed = check({}, "weights", "device", fetch=True)
    assert passed, said
    assert "SAM 2.1" in said["weights"]
    said, passed = check({"TWOCLICKS_WEIGHTS": str(tmp_path / "none")}, "weights")
    assert not passed
    assert "--fetch" in said["weights"]


def test_each_broken_part_names_its_setting_and_no_password(team, check):
    port = free_port()
    environment = {
        "TWOCLICKS_DATABASE_URL": f"postgresql://me:hunter2@127.0.0.1:{port}/labels",
        "TWOCLICKS_BROKER_URL": f"redis://:hunter2@127.0.0.1:{port}",
        "TWOCLICKS_STORAGE": "s3://no-such-bucket",
    }
    said, passed = check(environment, "database", "broker", "storage", "workers")
    assert not passed
    assert all(text.startswith("FAILED") and "hunter2" not in text for text in said.values())
    assert "TWOCLICKS_DATABASE_URL" in said["database"]
    assert "TWOCLICKS_BROKER_URL" in said["broker"]
    assert "bucket does not exist" in said["storage"]


def test_a_wrong_clock_is_found(team, check, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "now", lambda: now() + timedelta(minutes=1))
    said, passed = check(running(team.environment(), tmp_path), "database")
    assert not passed
    assert "60 seconds" in said["database"]
