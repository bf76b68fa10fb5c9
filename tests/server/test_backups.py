import errno
import json
import shutil
import sys
from contextlib import closing
from contextvars import Context
from datetime import timedelta

import pytest
from sqlalchemy import delete, select, text

from tests.server.backup_support import command, contents, keys, refusal, rows
from tests.server.support import PASSWORD, ok, photo, refused
from twoclicks_core import tables
from twoclicks_core.backups import making, restoring
from twoclicks_core.backups import rows as row_copying
from twoclicks_core.backups.folder import BackupFolder
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Image, Job, now
from twoclicks_core.upkeep.pairing import is_own_store, pairing_id, renew_pairing

on_a_laptop = pytest.mark.parametrize("installation", ["laptop"], indirect=True)


@pytest.fixture
def settings(site):
    return site.app.state.settings


@pytest.fixture
def backup(site, settings, tmp_path):
    """Of a project with two images, labels, a model and a class merged into a part of a later one."""
    site.save(site.add_images("a.jpg", "b.jpg")[0], boxes=[site.box()])
    ok(site.admin.post(f"/api/classes/{site.cat}/merge", json={"into": site.dog}))
    pack = ok(site.admin.post(f"{site.project}/classes", json={"name": "pack"}))["id"]
    ok(site.admin.patch(f"/api/classes/{site.dog}", json={"part_of": pack}))
    site.add_model()
    site.blobs.put("models/none", b"weights")
    command(settings, f"backup --out {tmp_path}/backup")
    return tmp_path / "backup"


def restored(backup, settings, options=""):
    command(settings, f"restore {backup} {options}")
    return closing(Database(settings.database_url))


def failing(error):
    def fail(*_):
        raise error

    return fail


@on_a_laptop
def test_a_laptop_moves_to_a_server_and_back(site, settings, backup, team, tmp_path):
    with site.database.write() as session:
        session.add(tables.Project(name="Removed"))
        session.execute(delete(tables.Project).where(tables.Project.id == 2))
        session.execute(text("UPDATE projects SET name = :name"), {"name": "a\0b"})
        session.get_one(tables.Model, 1).report = {"loss": float("nan"), "note": "NaN \0 \ud800"}
    command(settings, f"backup --out {backup}")
    expected = rows(site.database)
    expected["projects"][0]["name"], expected["models"][0]["report"]["loss"] = "a\ufffdb", None

    server, laptop = team.settings(tmp_path / "server"), Settings(data=tmp_path / "laptop")
    for number, target in enumerate([server, laptop]):
        with restored(backup, target) as database:
            assert rows(database) == expected
            for key in keys(site.blobs, "images") | {"models/none"}:
                assert target.blobs.get(key) == site.blobs.get(key)
            with database.write() as session:
                assert session.scalar(select(Job.id).where(Job.result.is_(None), Job.journal.is_(None))) == 1
                session.add(project := tables.Project(name="Next"))
                session.flush()
                session.delete(project)
            assert project.id == 3 + number
        command(target, f"backup --out {(backup := tmp_path / f'backup-{number}')}")


def test_a_backup_is_of_one_moment_and_the_next_copies_only_what_is_new(
    site, settings, backup, tmp_path, capsys
):
    before, late = rows(site.database), []

    def meanwhile(*_):
        if not late:
            late.append(site.add_image())
            site.save(late[0], tags=[site.dog])

    making.make_backup(settings, site.database, backup, meanwhile)
    with restored(backup, Settings(data=tmp_path / "new")) as database:
        assert rows(database) == before
    command(settings, f"backup --out {backup}")
    assert "Images and models: 4. Copied now: 1." in capsys.readouterr().out
    assert len(list(backup.glob("tables-*"))) == 1
    if sys.platform != "win32":
        assert not any(path.stat().st_mode & 0o077 for path in [backup, *backup.glob("tables-*")])


@on_a_laptop
def test_an_interrupted_backup_leaves_the_last_and_never_passes_for_one(site, settings, backup, tmp_path):
    before, new = rows(site.database), Settings(data=tmp_path / "new")
    site.add_image()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BackupFolder, "finish", failing(OSError(errno.ENOSPC, "No space")))
        for out in backup, tmp_path / "first":
            assert "disk is full" in refusal(settings, f"backup --out {out}")
    assert "cut short" in refusal(new, f"restore {tmp_path}/first")
    with restored(backup, new) as database:
        assert rows(database) == before
    command(settings, f"backup --out {tmp_path}/first")
    assert len(list(tmp_path.glob("first/tables-*"))) == 1
    assert not (settings.data / "snapshot").exists()


@on_a_laptop
def test_the_tables_are_written_straight_into_the_file_that_is_packed(site, settings, backup):
    """SQLite would not say that the disk had filled as it moved a log into the file."""
    seen = set()
    making.make_backup(
        settings, site.database, backup, lambda *_: seen.update((settings.data / "snapshot").iterdir())
    )
    assert [path.name for path in seen] == ["tables"]


@on_a_laptop
def test_a_backup_replaces_only_an_earlier_state_of_its_service(site, settings, backup, tmp_path):
    behind = Settings(data=tmp_path / "behind")
    command(behind, f"restore {backup}")
    command(behind, f"backup --out {backup}")
    site.save(1, tags=[site.dog])
    command(settings, f"backup --out {backup}")
    before = contents(backup)
    assert "work that this service lacks" in refusal(behind, f"backup --out {backup}")
    assert "nothing to back up" in refusal(Settings(data=tmp_path / "wrong"), f"backup --out {backup}")
    with BackupFolder(backup).held():
        assert "Another backup" in refusal(settings, f"backup --out {backup}")
    for other in backup / "images", backup / "backup.json":
        assert "not an empty folder" in refusal(settings, f"backup --out {other}")
    assert contents(backup) == before


@on_a_laptop
def test_a_lost_file_is_reported_and_the_rest_is_saved(site, settings, backup, tmp_path, capsys):
    first, second = sorted(keys(site.blobs, "images"))
    site.blobs.delete(first)
    site.blobs.put(second, b"rot")
    assert "damaged in the store (2," in refusal(settings, f"backup --out {tmp_path}/lacking")
    assert json.loads((tmp_path / "lacking/backup.json").read_text())["missing"] == [first, second]
    with restored(tmp_path / "lacking", Settings(data=tmp_path / "new")) as database:
        assert rows(database) == rows(site.database)
    assert "already lost (2," in capsys.readouterr().err

    command(settings, f"restore {backup} --replace")
    assert [site.blobs.get(key) for key in (first, second)] == [
        contents(backup)[key] for key in (first, second)
    ]


@on_a_laptop
def test_a_damaged_backup_changes_nothing(backup, tmp_path):
    new = Settings(data=tmp_path / "new")
    for pattern in "backup.json", "tables-*", "images/*/*", "models/*":
        copy = shutil.copytree(backup, tmp_path / "copy", dirs_exist_ok=True)
        (path := max(copy.glob(pattern))).write_bytes(b"rot")
        assert f"{path} is missing or damaged" in refusal(new, f"restore {copy}")
        path.unlink()
        assert path.name in refusal(new, f"restore {copy}")
    assert not keys(new.blobs)
    with closing(Database(new.database_url)) as database:
        assert not any(rows(database).values())


def test_work_is_replaced_only_on_request_and_all_at_once(site, settings, backup, monkeypatch):
    backed_up = rows(site.database)
    site.save(late := site.add_image(), tags=[site.dog])
    renew_pairing(site.database, site.blobs)
    with site.database.write() as session:
        session.add(job := Job(project_id=1, state="running", heartbeat_at=now()))
        pairing = pairing_id(session)
    assert "--replace" in refusal(settings, f"restore {backup}")
    assert f"Job {job.id} is running" in refusal(settings, f"restore {backup} --replace")
    site.change(Job, job.id, heartbeat_at=now() - timedelta(hours=1))

    before = rows(site.database)
    with monkeypatch.context() as patch:
        patch.setattr(restoring, "pair_anew", failing(KeyboardInterrupt()))
        assert refusal(settings, f"restore {backup} --replace") == 130
    assert rows(site.database) == before

    monkeypatch.setattr(row_copying, "_ROWS_AT_ONCE", 1)
    command(settings, f"restore {backup} --replace")
    assert rows(site.database) == backed_up
    assert site.add_image() == late + 1
    assert is_own_store(site.database, site.blobs)
    with site.database.read() as session:
        assert pairing_id(session) != pairing


@on_a_laptop
def test_work_begun_during_a_restore_is_not_lost(backup, tmp_path):
    new = Settings(data=tmp_path / "new")
    command(new, "token")
    with closing(Database(new.database_url)) as database:

        def make_project(*_):
            with database.write() as session:
                session.merge(tables.Project(id=1, name="Fresh"))

        with pytest.raises(Exception, match="--replace"):
            restoring.Backup(backup).restore(new, database, make_project, replace=False)
        assert [row["name"] for row in rows(database)["projects"]] == ["Fresh"]


@on_a_laptop
def test_nothing_that_was_under_way_comes_back(site, settings, backup):
    site.member("Ana")
    browser = site.signed_in("Ana")
    link = ok(site.admin.post(f"{site.project}/invitations", json={"role": "admin"}))["url"]
    site.change(Image, 1, prepared=True, leased_by_id=2, leased_until=now() + timedelta(hours=1))
    site.change(tables.Project, 1, live_key="live/1/gone", live_revision_id=1)
    site.change(Job, 1, result={"images": 1, "file": {"key": "downloads/1/a", "name": "a", "size": 1}})
    with site.database.write() as session:
        session.add(tables.Webhook(url="http://127.0.0.1:9/", secret="whsec_AAAA"))
        session.add(Job(project_id=1))
        session.add(Job(project_id=1, kind="import", state="running", journal={"offset": 9}))
    command(settings, f"backup --out {backup}")
    command(settings, f"restore {backup} --replace")

    done, queued, importing = (ok(site.admin.get(f"/api/jobs/{number}")) for number in (1, 2, 3))
    assert (done["result"], queued["state"], importing["state"]) == ({"images": 1}, "failed", "failed")
    assert "Part of the import" in importing["error"]
    assert (site.image(1)["prepared"], site.image(1)["leased_by"]) == (False, None)
    refused(browser.get(site.project), 401)
    assert not site.client().get(f"/api/auth/links/{link.rpartition('/')[2]}").is_success
    with site.database.read() as session:
        project = session.get_one(tables.Project, 1)
        assert (project.live_key, project.live_revision_id) == (None, 0)
        assert session.scalar(select(tables.Webhook.id))
        assert not session.scalar(select(tables.WebhookDelivery.id))
        assert session.scalars(select(tables.AuditEvent.action).order_by("id")).all()[-1] == "restore"


def test_no_write_that_waited_for_a_restore_goes_on_with_the_old_ids(site, settings, backup):
    backed_up, turn = rows(site.database), site.database._turn
    labels = {"revision": 0, "tags": [site.dog]}
    for method, path, options in (
        ("PUT", "/api/images/2/labels", {"json": labels}),
        ("POST", "/api/images/2/history", {"json": labels}),
        ("POST", f"{site.project}/images", {"files": {"files": ("c.jpg", photo())}}),
        ("DELETE", "/api/images/2", {}),
    ):
        ana = site.member("Ana", "admin")
        ok(ana.get(site.project))  # A token's first use is a write of its own.

        def restore_first():
            del site.database._turn
            # In a context of its own, as another process would be.
            Context().run(command, settings, f"restore {backup} --replace")
            return turn()

        site.database._turn = restore_first
        refused(ana.request(method, path, **options), 401)
        assert rows(site.database) == backed_up


@on_a_laptop
def test_a_restore_discards_staged_uploads_and_lets_nobody_back_in(site, settings, backup):
    ana, bo = site.member("Ana"), site.member("Bo")
    site.change(Image, 1, assignee_id=ana.user_id)
    command(settings, f"backup --out {backup}")
    ok(site.admin.patch(f"/api/users/{ana.user_id}", json={"shut_out": True}))
    ok(site.admin.post(f"{site.project}/imports"))
    command(settings, f"restore {backup} --replace")

    assert ok(site.admin.get(f"{site.project}/imports")) == []
    refused(site.client().post("/api/auth/login", json={"name": "Ana", "password": PASSWORD}), 403)
    assert rows(site.database)["images"][0]["assignee_id"] is None
    for table in "tokens", "memberships":
        assert ana.user_id not in [row["user_id"] for row in rows(site.database)[table]]
    ok(bo.get(site.project))
