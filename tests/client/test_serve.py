"""`twoclicks serve` and `twoclicks token`, as real processes."""

import signal
import socket
import stat
import subprocess

import httpx
import pytest

from tests.support import wait_for
from tests.support.scenes import boxed_project
from tests.support.service import COMMAND, has_exited
from twoclicks import ApiError, Client


def run(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120)


def test_the_first_start_prints_a_link_that_makes_the_admin_once(start_service):
    service = start_service()
    assert stat.S_IMODE(service.data.stat().st_mode) == 0o700
    route = service.link.replace("/#/join/", "/api/auth/links/")
    account = {"name": "ada", "password": "a long password"}
    assert httpx.post(route, json=account).json()["is_admin"]
    assert httpx.post(route, json=account | {"name": "eve"}).is_client_error
    service.stop()
    assert service.start().link is None


def test_token_works_while_the_service_runs(service):
    with Client(service.url, run("token", "--data", service.data).stdout) as client:
        assert all(client.request("GET", "status")["workers_alive"].values())


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_workers_exit_however_serve_ends(start_service, stop_signal):
    service = start_service()
    workers = service.descendants()
    assert len(workers) == 3
    service.process.send_signal(stop_signal)
    assert service.process.wait() == (-signal.SIGKILL if stop_signal == signal.SIGKILL else 0)
    wait_for(lambda: all(map(has_exited, workers)))
    assert "Traceback" not in service.output
    with Client(service.url, "token") as client, pytest.raises(ApiError, match="No reply came"):
        client.projects()


def test_a_job_that_was_running_when_everything_was_killed_finishes(start_service, tmp_path):
    service = start_service()
    with Client(service.url, service.token) as client:
        job = client.train(boxed_project(client, tmp_path, seeds=[0]).id)
        wait_for(lambda: client.job(job.id).state == "running")
        service.kill()
        service.start()
        model = client.wait(job.id, timeout=600)
        assert client.models(job.project_id) == [model]
        assert any("interrupted" in line.text for line in client.job_log(job.id))


def test_a_second_serve_on_the_same_data_is_refused(service):
    result = run("serve", "--data", service.data, "--port", 0)
    assert result.returncode == 1
    assert result.stderr.startswith(f"twoclicks: Another `twoclicks serve` is using {service.data}.")


def test_a_damaged_database_is_explained_and_left_alone(tmp_path):
    (tmp_path / "twoclicks.db").write_text("Not a database.")
    assert run("token", "--data", tmp_path).stderr.startswith("twoclicks: The database cannot be opened")
    assert (tmp_path / "twoclicks.db").read_text() == "Not a database."


def test_a_taken_port_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run("serve", "--data", tmp_path, "--port", port)
    assert result.returncode == 1
    assert result.stderr.startswith(f"twoclicks: Port {port} is in use.")


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--url", "localhost/labels", "give a scheme and a host"),
        ("--port", 70000, "There is no port 70000."),
        ("--data", __file__, "cannot be the data folder"),
    ],
)
def test_a_bad_option_is_explained(tmp_path, option, value, message):
    result = run("serve", "--data", tmp_path, "--port", 0, option, value)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
