"""What an earlier release stored opens whole, and what a later one stored is left alone."""

import gzip
import hashlib
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
import safetensors.numpy

from tests.server.backup_support import command, contents, refusal
from tests.server.support import ok
from twoclicks.commands.opening import server_lock
from twoclicks_core import schema
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Dismissal, Model
from twoclicks_core.upkeep.pairing import adopt_store
from twoclicks_worker.pipeline.tasks import load_model

STORED = Path(__file__).parents[1] / "stored"
TOKEN = "tc_0l5ncT7AKi4Cy5v5OX2KL8h0wHlKzKw2Kv1vozgmAHM"
"""The stored admin's. It opens nothing else."""


def unpack(name, folder):
    with tarfile.open(STORED / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def as_recorded(found, recorded):
    """Without the fields that the API has gained since."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {name: as_recorded(found[name], part) for name, part in recorded.items() if name in found}
    if isinstance(found, list) and isinstance(recorded, list) and len(found) == len(recorded):
        return [as_recorded(*pair) for pair in zip(found, recorded, strict=True)]
    return found


def check_whole(site):
    admin = site.client(TOKEN)
    for path, recorded in json.loads((STORED / "replies.json").read_bytes()).items():
        reply = admin.get(path)
        found = hashlib.sha256(reply.content).hexdigest() if isinstance(recorded, str) else ok(reply)
        assert as_recorded(found, recorded) == recorded, path
    assert [project["role"] for project in ok(site.signed_in("Rui").get("/api/projects"))] == ["reviewer"]
    with site.database.read() as session:
        assert session.get_one(Dismissal, 1).box == [1, 1, 9, 9]
        key = session.get_one(Model, 1).blob_key
    assert load_model(site.blobs.file(key), "cpu").info.classes == {2: "dog", 3: "bird"}

    site.admin, site.project_id = admin, 1
    assert site.add_image() == 7
    assert site.save(2, tags=[1])["revision"] == 2


@pytest.mark.parametrize("installation", ["laptop"], indirect=True)
def test_a_data_folder_opens_whole(fresh_site):
    fresh_site.database.close()
    unpack("data", fresh_site.app.state.settings.data)
    assert fresh_site.database.schema_age() == "older"
    fresh_site.database.migrate()
    check_whole(fresh_site)


def test_a_backup_restores_whole(fresh_site, tmp_path):
    command(fresh_site.app.state.settings, f"restore {unpack('backup', tmp_path)}")
    check_whole(fresh_site)


def test_a_backup_of_older_tables_is_brought_up_to_date(fresh_site, tmp_path):
    backup, old = unpack("backup", tmp_path / "backup"), unpack("data", tmp_path / "old")
    manifest = json.loads((backup / "backup.json").read_text())
    (backup / manifest["tables"]).write_bytes(tables := gzip.compress((old / "twoclicks.db").read_bytes()))
    manifest["checksums"][manifest["tables"]] = hashlib.sha256(tables).hexdigest()
    (backup / "backup.json").write_text(json.dumps(manifest | {"revision": "0003"}))
    before = contents(backup)
    command(fresh_site.app.state.settings, f"restore {backup}")
    check_whole(fresh_site)
    assert contents(backup) == before


@pytest.mark.parametrize(
    "line", ["token", "serve --port 0", "backup --out {0}/out", "restore {0}/backup --replace"]
)
def test_a_newer_database_is_refused_untouched(tmp_path, line):
    settings = Settings(data=unpack("data", tmp_path / "data"))
    unpack("backup", tmp_path / "backup")
    with closing(sqlite3.connect(settings.data / "twoclicks.db", autocommit=True)) as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = contents(tmp_path)
    assert "newer release" in refusal(settings, line.format(tmp_path))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("change", [{"version": 2, "tables": None}, {"revision": "9999"}])
def test_a_newer_backup_is_neither_restored_nor_overwritten(tmp_path, change):
    settings, backup = Settings(data=unpack("data", tmp_path / "data")), unpack("backup", tmp_path / "backup")
    with closing(Database(settings.database_url)) as database:
        database.migrate()
    manifest = backup / "backup.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    before = contents(tmp_path)
    assert "newer release" in refusal(settings, f"restore {backup} --replace")
    assert "newer release" in refusal(settings, f"backup --out {backup}")
    assert contents(tmp_path) == before


def test_an_older_database_is_not_migrated_by_a_backup_or_under_its_server(tmp_path):
    settings, backup = Settings(data=unpack("data", tmp_path / "data")), unpack("backup", tmp_path / "backup")
    before = contents(tmp_path)
    assert "older release" in refusal(settings, f"backup --out {tmp_path}/out")
    with server_lock(settings):
        for line in "token", f"add {backup} --project new", f"restore {backup} --replace":
            assert "older release" in refusal(settings, line)
    assert contents(tmp_path) == before

    command(settings, "token")
    with closing(Database(settings.database_url)) as database:
        assert database.schema_age() == "current"
        adopt_store(database, settings.blobs)


def test_only_a_server_migrates_an_older_postgresql(team, tmp_path):
    settings = team.settings(tmp_path)
    with closing(Database(settings.database_url)) as database:
        with database.write() as session:
            schema.upgrade(session.connection(), "0001")
        assert "older release" in refusal(settings, "token")
        assert database.revision() == "0001"


def test_a_newer_model_file_is_refused_untouched(tmp_path):
    [model] = unpack("data", tmp_path).glob("blobs/models/*")
    with safetensors.safe_open(model, "numpy") as file:
        info = json.loads(file.metadata()["twoclicks"]) | {"format": 2}
    model.write_bytes(
        safetensors.numpy.save(safetensors.numpy.load(model.read_bytes()), {"twoclicks": json.dumps(info)})
    )
    before = contents(tmp_path)
    assert "version" in refusal(Settings(data=tmp_path), f"onnx {model} --out {tmp_path}/model.onnx")
    assert contents(tmp_path) == before
