import shutil

import pytest
from argon2 import PasswordHasher, profiles
from fastapi.testclient import TestClient

from tests.server.support import URL, FakeWorkers, Site
from twoclicks_core.settings import Settings
from twoclicks_server import accounts
from twoclicks_server import app as app_module
from twoclicks_server.throttle import Throttle


@pytest.fixture(scope="session")
def shared_app(tmp_path_factory):
    """FastAPI takes a second to build its routes, so the tests share them and swap the data."""
    settings = Settings(data=tmp_path_factory.mktemp("server"), url=URL)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app_module, "Workers", FakeWorkers)
        app = app_module.create_app(settings)
    app.state.database.close()
    empty = shutil.copytree(settings.data, tmp_path_factory.mktemp("empty"), dirs_exist_ok=True)
    with TestClient(app, URL) as client:
        yield app, settings.data, empty, client.portal


@pytest.fixture
def fresh_site(shared_app, monkeypatch):
    """A server at its very first start, with a stand-in for the workers."""
    app, data, empty, portal = shared_app
    app.state.database.close()
    shutil.rmtree(data)
    shutil.copytree(empty, data)
    app.state.workers, app.state.throttle = FakeWorkers(), Throttle()
    monkeypatch.setattr(accounts, "hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
    return Site(app, portal)


@pytest.fixture
def site(fresh_site):
    """With an admin, and a project of the classes cat and dog."""
    fresh_site.set_up()
    return fresh_site
