from contextlib import ExitStack, closing
from importlib import import_module
from pathlib import Path

import pytest

from tests.support import require
from tests.support.installations import Laptop, Team
from tests.support.own_settings import forget_own_settings
from tests.support.servers import S3, PostgreSQL, Redis
from tests.support.service import Service

forget_own_settings()


@pytest.fixture(scope="session")
def team():
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        team = Team(*(stack.enter_context(closing(server())).start() for server in (PostgreSQL, Redis, S3)))
        for name, value in team.s3.environment.items():
            patch.setenv(name, value)
        yield team


@pytest.fixture(scope="module", params=["laptop", "team"])
def installation(request):
    """Runs a test on SQLite and folders, and again on PostgreSQL, Redis and S3."""
    return Laptop() if request.param == "laptop" else request.getfixturevalue("team")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One running service that tests share, each in a project of its own."""
    service = Service(tmp_path_factory.mktemp("service")).start()
    yield service
    service.stop()


@pytest.fixture
def start_service(tmp_path_factory):
    """Starts a service for one test alone, with any environment variables given by keyword."""
    services = []

    def start(**environment):
        services.append(Service(tmp_path_factory.mktemp("service"), **environment))
        return services[-1].start()

    yield start
    for service in services:
        service.stop()


@pytest.fixture
def brief_fits(monkeypatch):
    """Shortens the trainings in this process, for tests of many methods or of a large network."""
    monkeypatch.setattr("twoclicks_worker.pipeline.training.CLASSIFIER_STEPS", (60, 60))
    monkeypatch.setattr("twoclicks_worker.pipeline.training.REFINER_STEPS", (30, 30))
    monkeypatch.setattr("twoclicks_worker.vision.regularised_fitting.STEPS", 40)
    monkeypatch.setattr("twoclicks_worker.vision.sec.STEPS", 80)


@pytest.fixture
def brief_detectors(monkeypatch):
    """The same for boundaries."""
    monkeypatch.setattr("twoclicks_worker.pipeline.boundaries.training.STEPS", (40, 40))
    monkeypatch.setattr("twoclicks_worker.vision.boundaries.network_fitting.BATCH", 3)
    forest = import_module("twoclicks_worker.vision.boundaries.forest")
    monkeypatch.setitem(forest.EFFORTS, 1, forest.Effort(2, 10_000, 256, 2, (1,)))


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are kept outside the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    require(folder.is_dir(), "The public data sets are not in ../shared/data.")
    return folder
