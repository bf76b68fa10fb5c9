"""Nothing is put into a store that is not the database's own, and nobody is locked out for good."""

import shutil

import pytest
from fastapi.testclient import TestClient

from tests.server.backup_support import keys, refusal
from tests.server.support import URL, FakeWorkers, photo, refused
from tests.support import wait_for
from twoclicks_core.blobs import FolderStore
from twoclicks_core.upkeep.pairing import MARK_KEY, WrongStoreError, adopt_store, check_store, is_own_store
from twoclicks_server import app as app_module
from twoclicks_server.monitoring import probes

pytestmark = pytest.mark.parametrize("installation", ["laptop"], indirect=True)


def test_a_service_with_no_files_starts_on_any_store_that_takes_its_mark(site, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        adopt_store(site.database, FolderStore(tmp_path / "file"))
    check_store(site.database, site.blobs)

    adopt_store(site.database, site.blobs)
    adopt_store(site.database, new := FolderStore(tmp_path / "new"))
    assert is_own_store(site.database, new)
    with pytest.raises(WrongStoreError):
        check_store(site.database, site.blobs)


def test_a_share_that_is_not_mounted_is_given_nothing(site, monkeypatch):
    monkeypatch.setattr(probes, "FRESH_SECONDS", 0)
    site.add_image()
    adopt_store(site.database, site.blobs)
    site.blobs.delete_folder("")

    for path in f"{site.project}/images", f"{site.project}/imports", "/api/projects/sample":
        assert "mounted" in refused(site.admin.post(path, files={"files": ("a.jpg", photo())}), 503)
    assert site.client().get("/readyz").status_code == 503
    assert "mounted" in refusal(site.app.state.settings, "serve --port 0 --no-workers")
    assert not keys(site.blobs)

    site.blobs.put(MARK_KEY, b"")
    adopt_store(site.database, site.blobs)
    assert site.client().get("/readyz").status_code == 200


def test_a_store_that_has_kept_only_its_images_is_taken(site):
    site.add_image()
    adopt_store(site.database, site.blobs)
    site.blobs.delete_many(keys(site.blobs) - keys(site.blobs, "images"))
    site.add_image()
    adopt_store(site.database, site.blobs)
    assert is_own_store(site.database, site.blobs)


def test_add_refuses_even_an_old_copy_of_the_store(site, tmp_path):
    site.add_image()
    copy = shutil.copytree(site.blobs.root, tmp_path / "copy")
    adopt_store(site.database, site.blobs)
    (tmp_path / "a.jpg").write_bytes(photo())
    settings = site.app.state.settings.model_copy(update={"storage": str(copy)})
    assert "TWOCLICKS_STORAGE" in refusal(settings, f"add {tmp_path} --project Pets")
    assert site.names() == ["a.jpg"]


def test_a_server_renews_the_mark_with_no_worker(installation, tmp_path, monkeypatch):
    monkeypatch.setattr(app_module, "Workers", FakeWorkers)
    monkeypatch.setattr(app_module, "RENEWAL_SECONDS", 0.01)
    app = app_module.create_app(installation.settings(tmp_path, url=URL))
    adopt_store(app.state.database, app.state.blobs)
    first = app.state.blobs.get(MARK_KEY)
    with TestClient(app, URL):
        wait_for(lambda: app.state.blobs.get(MARK_KEY) != first)
