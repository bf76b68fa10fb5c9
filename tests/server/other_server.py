"""A second server on a site's data, with settings of its own."""

import copy
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from tests.server.support import FakeWorkers
from twoclicks_server import app as app_module


@contextmanager
def other_server(site, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app_module, "Workers", FakeWorkers)
        app = app_module.create_app(site.app.state.settings.model_copy(update=settings))
    app.state.chores.clear()
    url = app.state.url

    def client(token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {"Origin": url}
        return TestClient(app, url, headers=headers, **options)

    other = copy.copy(site)
    other.app, other.client = app, client
    with TestClient(app, url):
        yield other
