"""Time passes here by moving the collector's clock, as S3's own cannot be set."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import delete, update

from tests.server.backup_support import keys
from tests.server.support import ok
from twoclicks_core.blobs import image_key
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Chore, Image, Job, Model, Pairing, Project, now
from twoclicks_core.upkeep import collection, temporary_files
from twoclicks_core.upkeep.pairing import MARK_KEY, is_own_store, renew_pairing
from twoclicks_worker.context import Context
from twoclicks_worker.projects import tidying
from twoclicks_worker.projects.leftovers import work_folder

UNUSED = image_key("ab" * 32)
UNUSED_MODEL = f"models/{'c' * 32}.safetensors"


@pytest.fixture
def tidy(site, monkeypatch):
    """Does every chore as if some days had passed, and gives the keys that are gone. The pairing is old."""
    renew_pairing(site.database, site.blobs)
    with site.database.write() as session:
        session.execute(update(Pairing).values(since=now() - timedelta(days=30)))

    def run(days, context=site.context):
        for module in collection, temporary_files:
            monkeypatch.setattr(module, "now", lambda: now() + timedelta(days))
        with context.database.write() as session:
            session.execute(delete(Chore))
        before = keys(site.blobs)
        tidying.tidy(context)
        return before - keys(site.blobs)

    return run


@pytest.fixture(autouse=True)
def no_chore_fails(caplog):
    yield
    assert not [record.exc_info for record in caplog.get_records("call") if record.exc_info]


def name_unused(site):
    with site.database.write() as session:
        session.add(Image(project_id=1, name="late.jpg", digest="ab" * 32, width=1, height=1))


def test_only_old_files_that_nothing_names_are_collected(site, tidy):
    deleted, page = site.add_images("deleted.jpg", "page.png")
    ok(site.admin.delete(f"/api/images/{deleted}"))
    site.add_images("a.jpg", project_id=(other := site.add_project("Deleted")["id"]))
    ok(site.admin.delete(f"/api/projects/{other}"))
    site.change(Image, page, original_digest="de" * 32)
    site.change(Model, site.add_model(), blob_key=(model := f"models/{'f' * 32}.safetensors"))
    site.change(Project, 1, live_key="live/1/new")
    for key in (
        UNUSED,
        UNUSED_MODEL,
        image_key("de" * 32),
        model,
        "live/1/old",
        "live/1/new",
        "images/logo.png",
    ):
        site.blobs.put(key, b"content")

    assert tidy(days=0) == set()
    assert tidy(days=2) == {UNUSED, UNUSED_MODEL, "live/1/old"}
    assert tidy(days=6) == set()
    assert tidy(days=8) == {f"trash/{UNUSED}", f"trash/{UNUSED_MODEL}"}


@pytest.mark.parametrize("when", ["as it is moved", "days later"])
def test_a_file_that_is_named_after_all_comes_back(site, tidy, monkeypatch, when):
    site.blobs.put(UNUSED, b"content")
    if when == "as it is moved":
        move = type(site.blobs).move
        monkeypatch.setattr(type(site.blobs), "move", lambda *given: name_unused(site) or move(*given))
        assert tidy(days=2) == set()
    else:
        assert tidy(days=2) == {UNUSED}
        name_unused(site)
    tidy(days=8)
    assert (site.blobs.get(UNUSED), keys(site.blobs, "trash")) == (b"content", set())


def test_an_import_keeps_its_files_until_it_ends(site, tidy):
    with site.database.write() as session:
        session.add(job := Job(project_id=1, kind="import", state="running"))
    site.blobs.put(UNUSED, b"content")
    site.blobs.put(scratch := f"scratch/{job.id}/plan", b"content")
    (local := work_folder(site.context, job.id)).mkdir(parents=True)
    assert (tidy(days=30), local.exists()) == (set(), True)
    site.change(Job, job.id, state="cancelled", finished_at=now())
    assert (tidy(days=2), local.exists()) == ({UNUSED, scratch}, False)


def test_a_new_database_on_a_full_store_deletes_nothing(site, tidy, tmp_path):
    site.add_image()
    for key in UNUSED, UNUSED_MODEL, "live/1/a", "uploads/a", "downloads/1/a", "scratch/1/a":
        site.blobs.put(key, b"content")
    settings = Settings(data=tmp_path, storage=site.app.state.settings.storage)
    with closing(Database(settings.database_url)) as database:
        database.migrate()
        assert tidy(2, Context(settings, database)) == set()
        assert not is_own_store(site.database, site.blobs)
        assert not {key for key in tidy(400, Context(settings, database)) if not key.startswith("live/")}


def test_a_database_that_was_put_back_leaves_the_files_of_its_lost_rows(site, tidy):
    site.blobs.put(UNUSED, b"added after the dump")
    renew_pairing(site.database, site.blobs)
    with site.database.write() as session:
        session.execute(update(Pairing).values(checks=Pairing.checks - 1))
    assert tidy(days=2) == tidy(days=400) == set()


@pytest.mark.parametrize("installation", ["laptop"], indirect=True)
def test_a_store_that_has_gone_is_not_marked_anew(site, tidy, caplog):
    site.blobs.delete_folder("")
    tidy(days=0)
    assert not is_own_store(site.database, site.blobs)
    assert "Check that it is mounted" in caplog.text


@pytest.mark.parametrize("installation", ["laptop"], indirect=True)
def test_the_store_is_listed_only_when_a_chore_is_due(site, tidy, monkeypatch):
    tidy(days=0)
    site.blobs.put("scratch/1/a", b"")
    mark = site.blobs.get(MARK_KEY)
    with monkeypatch.context() as patch:
        for listing in "entries", "children":
            patch.setattr(type(site.blobs), listing, None)
        tidying.tidy(site.context)
    assert site.blobs.get(MARK_KEY) == mark
    with site.database.write() as session:
        session.add(Job(project_id=1, state="failed", finished_at=now()))
    tidying.tidy(site.context)
    assert not keys(site.blobs, "scratch")
