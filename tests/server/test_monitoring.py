import json
import logging
import threading
from contextlib import closing
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.server.support import ok, refused
from twoclicks_core import health
from twoclicks_core.blobs import FolderStore
from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.logs import logged_with, set_up_logging
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Job, Webhook, WebhookDelivery, Worker, now
from twoclicks_server.monitoring import gauges, probes

TOKEN = "prometheus-" * 4


@pytest.fixture(autouse=True)
def patient_probes(monkeypatch):
    monkeypatch.setattr(probes, "FRESH_SECONDS", 0)
    monkeypatch.setattr(probes, "PATIENCE_SECONDS", 60)


@pytest.fixture
def scrape(site, monkeypatch):
    """Gives values by (name, label's value, ...), with the labels in the order of their names."""
    monkeypatch.setattr(site.app.state.settings, "metrics_token", TOKEN)

    def scrape():
        families = text_string_to_metric_families(site.client(TOKEN).get("/metrics").raise_for_status().text)
        return {
            (one.name.removeprefix("twoclicks_"), *dict(sorted(one.labels.items())).values()): one.value
            for family in families
            for one in family.samples
        }

    return scrape


@pytest.fixture
def start_log(capsys, monkeypatch):
    """Gives a function that reads what was logged."""
    monkeypatch.setattr(logging.root, "handlers", [])

    def start(log_format):
        logging.root.handlers = []
        set_up_logging("server", Settings(log_format=log_format), machine="one")
        return lambda: capsys.readouterr().err

    yield start
    start("text")


def test_metrics_need_their_own_token(site, monkeypatch):
    assert "TWOCLICKS_METRICS_TOKEN" in refused(site.admin.get("/metrics"), 404)
    monkeypatch.setattr(site.app.state.settings, "metrics_token", TOKEN)
    for client in site.client(), site.admin, site.client(TOKEN[:-1]):
        refused(client.get("/metrics"), 401)


def test_requests_are_counted_under_a_bounded_set_of_labels(site, scrape):
    before = scrape()
    ok(site.admin.get(site.project))
    for number in range(3):
        site.admin.get(f"/api/projects/9{number}")
        site.admin.request("FOO" + "O" * number, f"/nowhere/{number}")
    site.client().get("/api/projects")
    added = {key: value - before.get(key, 0) for key, value in scrape().items()}
    route = "/api/projects/{project_id}"
    assert added["requests_total", "GET", route, "200"] == 1
    assert added["requests_total", "GET", route, "404"] == 3
    assert added["requests_total", "OTHER", "none", "404"] == 3
    assert added["request_seconds_count", "GET", route] == 4
    assert added["refusals_total", "not_signed_in"] == 1


def test_gauges_show_the_work_that_waits(site, scrape):
    site.add_images("a.jpg", "b.jpg")
    with site.database.write() as session:
        session.add(Job(project_id=site.project_id, kind="export", created_at=now() - timedelta(hours=1)))
        session.add(Worker(name="alive", queues=["long"]))
        session.add(Worker(name="dead", queues=["long"], seen_at=now() - timedelta(hours=1)))
        session.add(Webhook(id=1, url="", secret=""))
        session.flush()
        message = {"webhook_id": 1, "message_id": "", "type": "job.done", "body": "", "outcome": "No."}
        session.add_all(WebhookDelivery(**message, due_at=due) for due in (now(), now(), None))
    values = scrape()
    expected = {
        ("jobs", "export", "queued"): 1,
        ("jobs", "training", "failed"): 0,
        ("workers", "long"): 1,
        ("workers", "interactive"): 0,
        ("queue_length", "background"): 1,
        ("unprepared_images",): 2,
        ("failed_webhook_deliveries", "retrying"): 2,
        ("failed_webhook_deliveries", "given_up"): 1,
        **{("up", part): 1 for part in ("database", "broker", "storage")},
    }
    assert {key: values[key] for key in expected} == expected
    assert values["oldest_queued_job_seconds",] >= 3600
    assert 0 < values["disk_free_bytes", "data"] <= values["disk_size_bytes", "data"]


@pytest.mark.parametrize(
    ("part", "code", "status"),
    [("database", 503, "unready"), ("storage", 503, "unready"), ("broker", 200, "degraded")],
)
def test_a_failing_part_is_named_only_in_the_log_and_the_metrics(
    site, scrape, monkeypatch, caplog, part, code, status
):
    def fail(*_, **__):
        raise UnavailableError("It is gone.")

    probe = site.client()
    probe.headers["Host"] = "10.0.0.7"
    assert ok(probe.get("/readyz")) == {"status": "ready"}
    monkeypatch.setattr(health, f"check_{part}", fail)
    reply = probe.get("/readyz")
    assert (reply.status_code, reply.json()) == (code, {"status": status})
    assert scrape()["up", part] == 0
    assert caplog.text.count("It is gone.") == 1
    assert ok(probe.get("/healthz")) == {"status": "alive"}


def test_a_database_that_hangs_is_asked_once_and_not_waited_for(site, scrape, monkeypatch):
    asked, is_back = [], threading.Event()

    def hang(*_):
        asked.append(threading.current_thread())
        is_back.wait()
        return []

    with monkeypatch.context() as patch:
        patch.setattr(probes, "PATIENCE_SECONDS", 0.2)
        patch.setattr(health, "check_database", hang)
        patch.setattr(gauges, "of_database", hang)
        statuses = [site.client().get("/readyz").status_code for _ in range(3)]
        values = scrape()
        is_back.set()
    assert (statuses, len(asked)) == ([503] * 3, 2)
    assert values["up", "database"] == 0
    assert ("workers", "long") not in values
    for thread in asked:
        thread.join()
    assert scrape()["up", "database"] == 1


def test_the_checks_name_the_cause_and_the_fix(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnavailableError, match="TWOCLICKS_STORAGE"):
        health.check_storage(FolderStore(tmp_path / "file"))
    with pytest.raises(UnavailableError, match="TWOCLICKS_BROKER_URL"):
        health.check_broker(Settings(broker_url=f"redis+socket://{tmp_path}/no.sock"))
    with (
        closing(Database(f"sqlite:///{tmp_path}/new.db")) as empty,
        pytest.raises(UnavailableError, match="older"),
    ):
        health.check_database(empty)
    (tmp_path / "file").write_text("No database. " * 99)
    with (
        closing(Database(f"sqlite:///{tmp_path}/file")) as bad,
        pytest.raises(UnavailableError, match="DATABASE_URL"),
    ):
        health.check_database(bad)


def test_each_request_has_an_id_and_a_line_with_no_secret(site, start_log, monkeypatch):
    def crash(*_):
        logging.getLogger("twoclicks_server.routes").warning("About to crash.")
        raise ZeroDivisionError

    read = start_log("json")
    kept = site.admin.get(site.project, params={"q": "hush"}, headers={"X-Request-ID": "from-proxy.1"})
    replaced = site.client().get("/api/auth/links/hush", headers={"X-Request-ID": 'hush "'})
    monkeypatch.setattr("twoclicks_server.accounts.needs_setup", crash)
    crashed = site.client(raise_server_exceptions=False).get("/api/auth/session")
    ids = [reply.headers["x-request-id"] for reply in (kept, replaced, crashed, crashed)]
    assert ids[0] == "from-proxy.1"
    assert ids[2] in refused(crashed, 500)
    log = read()
    assert "hush" not in log
    lines = [json.loads(line) for line in log.splitlines()]
    assert [line["request_id"] for line in lines] == ids
    assert [line.get("status") for line in lines] == [200, 404, None, 500]
    expected = {"route": "/api/projects/{project_id}", "project_id": 1, "user": "admin", "machine": "one"}
    assert lines[0].items() >= expected.items()


def test_a_terminal_shows_only_trouble_and_no_password_or_forged_line(start_log):
    read, logger = start_log("text"), logging.getLogger("twoclicks_server.routes")
    logger.info("All is well.")
    with logged_with(request_id="abc"):
        logger.warning("No redis://:hu@sh@host/0 for %s", "a\n12:00:00 server: \x1b[2J")
    assert read()[9:] == "server [request abc]: No redis://:***@host/0 for a\n  12:00:00 server: \\x1b[2J\n"
