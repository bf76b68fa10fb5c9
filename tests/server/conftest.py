import shutil
from contextlib import ExitStack

import pytest
from argon2 import PasswordHasher, profiles
from fastapi.testclient import TestClient

from tests.server.support import URL, FakeWorkers, Site
from twoclicks_core.tables import Base, Numbered
from twoclicks_server import accounts
from twoclicks_server import app as app_module
from twoclicks_server.throttle import RateLimit


@pytest.fixture(scope="session")
def shared_apps(tmp_path_factory):
    """FastAPI takes a second to build its routes, so the tests share them and swap the data."""
    apps = {}

    def app_for(installation):
        if installation.name not in apps:
            settings = installation.settings(tmp_path_factory.mktemp("server"), url=URL, device="cpu")
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(app_module, "Workers", FakeWorkers)
                app = app_module.create_app(settings)
            app.state.chores.clear()  # They would use the data while it is being swapped.
            app.state.database.close()
            empty = shutil.copytree(settings.data, tmp_path_factory.mktemp("empty"), dirs_exist_ok=True)
            apps[installation.name] = app, empty, clients.enter_context(TestClient(app, URL)).portal
        return apps[installation.name]

    with ExitStack() as clients:
        yield app_for


@pytest.fixture
def fresh_site(shared_apps, installation, monkeypatch):
    """A server at its very first start, with a stand-in for the workers."""
    app, empty, portal = shared_apps(installation)
    if installation.name == "team":
        _empty_servers(app.state.database, app.state.blobs)
    else:
        app.state.database.close()
    shutil.rmtree(app.state.settings.data)
    shutil.copytree(empty, app.state.settings.data)
    app.state.workers, app.state.sso_starts = FakeWorkers(), RateLimit()
    monkeypatch.setattr(accounts, "hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
    return Site(app, portal)


def _empty_servers(database, blobs):
    with database.engine.begin() as connection:
        # Many times quicker than TRUNCATE, which makes every file anew.
        for table in reversed(Base.metadata.sorted_tables):
            connection.execute(table.delete())
        for table in Numbered.__subclasses__():
            connection.exec_driver_sql(f"SELECT setval('{table.__tablename__}_id_seq', 1, false)")
    blobs.delete_folder("")


@pytest.fixture
def site(fresh_site):
    """With an admin, and a project of the classes cat and dog."""
    fresh_site.set_up()
    return fresh_site
