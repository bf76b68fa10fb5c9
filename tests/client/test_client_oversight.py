import csv
from datetime import datetime, timedelta

import pytest

from tests.support.receiver import Receiver
from twoclicks import ApiError, Client
from twoclicks.client import connection, oversight


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(connection, "time", type("Clock", (), {"sleep": (waits := []).append}))
    return waits


def busy(status, seconds):
    return status, {"Retry-After": str(seconds)}, b'{"detail": "Busy."}'


def test_a_request_is_repeated_when_the_server_asks(waits, tmp_path):
    (tmp_path / "a").write_bytes(b"pixels")
    with Receiver() as server, Client(server.url, "token") as client, (tmp_path / "a").open("rb") as file:
        server.replies = [busy(429, 2), busy(503, 8)]
        assert client.request("POST", "models/1/predict", files={"file": file}) == []
        assert all(b"pixels" in server.take().body for _ in range(3))
    assert 2 <= waits[0] < 8 <= waits[1] <= 10


@pytest.mark.parametrize(
    ("method", "replies"),
    [("GET", [busy(429, 20), busy(429, 20)]), ("GET", [busy(503, "soon")]), ("POST", [busy(503, 1)])],
    ids=["past its patience", "with no time", "if it might be done twice"],
)
def test_a_request_is_not_repeated(waits, method, replies):
    with Receiver() as server, Client(server.url, "token", patience=30) as client:
        server.replies = list(replies)
        with pytest.raises(ApiError, match="Busy"):
            client.request(method, "projects")
    assert len(waits) == len(replies) - 1


def test_webhooks_and_the_audit_trail(client, monkeypatch, tmp_path):
    monkeypatch.setattr(oversight, "EVENTS_A_REQUEST", 2)
    project = client.create_project("Watched")
    with Receiver() as receiver:
        webhook = client.add_webhook(receiver.url, project.id)
        try:
            assert webhook.secret not in repr(webhook)
            assert client.test_webhook(webhook.id).delivered
            job = client.archive(project.id)
            client.cancel(job.id)
            assert b"webhook.test" in receiver.take().body
            assert b"job." in receiver.take().body
            assert [one.job_id for one in client.deliveries(webhook.id)] == [job.id, None]
        finally:
            client.delete_webhook(webhook.id)
    assert webhook.id not in [one.id for one in client.webhooks()]

    client.delete_project(project.id)
    events = list(client.audit_trail(project.id))
    assert (events[0].text, events[-1].text) == ("Deleted the project Watched.", "Made the project Watched.")
    assert len(list(client.audit_trail(project.id, action="project"))) == 2
    assert list(client.audit_trail(since=datetime.now() + timedelta(minutes=9))) == []
    client.export_audit_trail(tmp_path / "trail.csv", project.id, until=events[0].at)
    with (tmp_path / "trail.csv").open(encoding="utf-8-sig") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [event.text for event in events[1:]]
