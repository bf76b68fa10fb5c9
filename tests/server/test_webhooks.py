"""Messages only ever go to receivers that these tests start."""

import json
from contextlib import contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import update
from standardwebhooks import Webhook as Verifier

from tests.server.support import at_once, ok, refused
from tests.support.receiver import Receiver
from twoclicks_core import jobs, webhooks
from twoclicks_core.errors import InputError
from twoclicks_core.tables import Job, WebhookDelivery, now
from twoclicks_server import webhook_sending
from twoclicks_server.webhook_addresses import check_address, check_url


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def add(site, url, **body):
    return ok(site.admin.post("/api/webhooks", json={"url": url, **body}))


def cancel_a_job(site, project_id=None):
    job = ok(site.admin.post(f"/api/projects/{project_id or site.project_id}/archive"))
    return ok(site.admin.post(f"/api/jobs/{job['id']}/cancel"))


def deliver(site, webhook):
    """Gives its deliveries afterwards."""
    site.portal.call(webhook_sending.deliver_due, site.database, webhook["id"])
    return ok(site.admin.get(f"/api/webhooks/{webhook['id']}/deliveries"))


def let_time_pass(site):
    with site.database.write() as session:
        waiting = update(WebhookDelivery).where(WebhookDelivery.due_at.is_not(None))
        session.execute(waiting.values(due_at=now() - timedelta(seconds=1)))


@contextmanager
def sending(site):
    task = site.portal.start_task_soon(webhook_sending.deliver_forever, site.database)
    try:
        yield
    finally:
        task.cancel()


def test_each_ending_is_sent_once_and_signed(site, receiver):
    webhook = add(site, f"{receiver.url}/hook?key=1")
    site.work(ok(site.admin.post(f"{site.project}/archive")))
    cancelled = cancel_a_job(site)
    ok(site.admin.post(f"/api/jobs/{cancelled['id']}/cancel"))
    failing = ok(site.admin.post(f"{site.project}/archive"))
    with site.database.write() as session:
        jobs.claim(session, failing["id"]).fail(session, "No good.")

    servers = [lambda: deliver(site, webhook)] * 3
    at_once(*servers)
    requests = [receiver.take() for _ in range(3)]
    assert receiver.requests.empty()
    assert {request.path for request in requests} == {"/hook?key=1"}
    messages = [Verifier(webhook["secret"]).verify(request.body, request.headers) for request in requests]
    data = {message["type"]: message["data"] for message in messages}
    assert data.keys() == {"job.done", "job.cancelled", "job.failed"}
    expected = {"id": failing["id"], "project_name": "Pets", "kind": "archive", "error": "No good."}
    assert data["job.failed"].items() >= expected.items()
    assert [one["delivered"] for one in deliver(site, webhook)] == [True] * 3
    assert webhook["secret"] not in site.admin.get("/api/webhooks").text + site.admin.get("/api/audit").text


def test_only_endings_that_were_committed_in_its_project_are_sent(site, receiver):
    other = site.add_project("Other")["id"]
    webhook = add(site, receiver.url, project_id=other)
    cancel_a_job(site)
    job = ok(site.admin.post(f"/api/projects/{other}/archive"))

    def crash():
        with site.database.write() as session:
            jobs.cancel(session, job["id"])
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        crash()
    with site.database.write() as session:
        session.add(Job(project_id=other, state="done"))  # As an archive's old jobs are restored.
    assert deliver(site, webhook) == []
    ok(site.admin.post(f"/api/jobs/{job['id']}/cancel"))
    assert [one["job_id"] for one in deliver(site, webhook)] == [job["id"]]


def test_failures_are_tried_again_later_and_then_given_up(site, receiver):
    webhook = add(site, receiver.url)
    tries = len(webhooks.RETRY_WAITS) + 1
    receiver.replies = [(307, {"Location": "/elsewhere"}, b"")] + [(500, {}, b"their private words")] * tries
    cancel_a_job(site)
    deliver(site, webhook)
    [first] = deliver(site, webhook)
    assert first["attempts"] == 1
    assert "Redirects are not followed" in first["outcome"]
    for _ in range(tries):
        let_time_pass(site)
        [last] = deliver(site, webhook)
    assert (last["attempts"], last["delivered"], last["due_at"]) == (tries, False, None)
    assert last["outcome"] == "The receiver answered 500."
    requests = [receiver.take() for _ in range(tries)]
    assert receiver.requests.empty()
    assert {(one.path, one.headers["webhook-id"]) for one in requests} == {("/", last["message_id"])}


def test_a_server_that_dies_while_sending_loses_nothing(site, receiver):
    webhook = add(site, receiver.url)
    cancel_a_job(site)
    with site.database.write() as session:
        lost = webhooks.claim_next(session, webhook["id"])
    assert not deliver(site, webhook)[0]["delivered"]
    let_time_pass(site)
    deliver(site, webhook)
    with site.database.write() as session:
        webhooks.settle(session, lost, delivered=False, outcome="Late.")
    assert deliver(site, webhook)[0]["delivered"]


def test_a_slow_receiver_holds_up_no_other(site, receiver, monkeypatch):
    monkeypatch.setattr(webhook_sending, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(webhook_sending, "TIMEOUT_SECONDS", 600)
    with Receiver() as slow:
        slow.may_answer.clear()
        slow_one, _ = add(site, slow.url), add(site, receiver.url)
        with sending(site):
            for _ in range(2):
                job = cancel_a_job(site)
                assert json.loads(receiver.take().body)["data"]["id"] == job["id"]
            while ok(site.admin.get("/api/webhooks"))[1]["last_delivery"]["due_at"]:
                pass
        monkeypatch.setattr(webhook_sending, "TIMEOUT_SECONDS", 0.05)
        assert "in time" in ok(site.admin.post(f"/api/webhooks/{slow_one['id']}/test"))["outcome"]


def test_a_test_is_sent_at_once_and_only_the_latest_are_kept(site, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "KEPT", 2)
    path = f"/api/webhooks/{add(site, receiver.url.replace('127.0.0.1', 'localhost'))['id']}"
    receiver.replies = [(404, {}, b"")]
    results = [ok(site.admin.post(f"{path}/test")) for _ in range(3)]
    assert [(one["delivered"], one["due_at"]) for one in results] == [
        (False, None),
        (True, None),
        (True, None),
    ]
    assert receiver.take().headers["host"].startswith("localhost:")
    assert ok(site.admin.get(f"{path}/deliveries")) == results[:0:-1]
    ok(site.admin.delete(path))
    refused(site.admin.post(f"{path}/test"), 404)
    assert "no project 99" in refused(
        site.admin.post("/api/webhooks", json={"url": receiver.url, "project_id": 99}), 422
    )
    refused(site.admin.post("/api/webhooks", json={"url": "hooks"}), 422)


def test_the_addresses_of_a_name_are_checked_before_each_delivery(site, receiver, monkeypatch):
    def refuse(address):
        raise InputError(f"Not {address}.")

    webhook = add(site, receiver.url)
    monkeypatch.setattr(webhook_sending, "check_address", refuse)
    assert ok(site.admin.post(f"/api/webhooks/{webhook['id']}/test"))["outcome"] == "Not 127.0.0.1."
    assert receiver.requests.empty()


def test_the_guard_refuses_special_addresses_however_they_are_written():
    special = """
        169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe:: ::169.254.1.1 fe80::1%eth0
        fd00:ec2::254 100.100.100.200 168.63.129.16 0.0.0.0 :: 224.0.0.1 255.255.255.255
    """
    for address in special.split():
        with pytest.raises(InputError, match="never call"):
            check_address(address)
    for address in "127.0.0.1", "::1", "10.1.2.3", "fd12::1", "93.184.216.34", "64:ff9b::5db8:d822":
        check_address(address)


def test_only_whole_http_addresses_are_taken():
    bad = [
        "",
        "example.com",
        "ftp://a",
        "file:///a",
        "http://",
        "http://a:99999",
        "http://a b",
        "http://a/\n",
    ]
    for url in *bad, "http://[", "http://xn--", "http://me:word@a", "http://169.254.0.1/", "http://[fe80::1]":
        with pytest.raises(InputError):
            check_url(url)
    check_url("https://bücher.example:8443/hook?a=1")
