import pytest

from twoclicks import Client


@pytest.fixture
def client(service):
    with Client(service.url, service.token) as client:
        yield client
