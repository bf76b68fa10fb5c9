"""`twoclicks worker` and `twoclicks serve --no-workers`, as real processes."""

import os
import subprocess
import sys
from contextlib import ExitStack, closing

import httpx
import pytest
from sqlalchemy import select, text

from tests.support import wait_for
from tests.support.service import Service, WorkerProcess, has_exited
from twoclicks.commands.opening import check_broker_url
from twoclicks.commands.worker import read_device, read_queues
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Worker


def test_servers_and_workers_join_leave_and_give_way_to_a_newer_release(team, tmp_path):
    environment, data = team.environment(), tmp_path / "shared volume"

    def launch(kind, name, *options, **changes):
        command = kind(tmp_path / name, *options, data=data, **environment | changes).launch()
        stack.callback(command.stop)
        return command

    def names():
        with database.read() as session:
            return set(session.scalars(select(Worker.name)))

    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(environment["TWOCLICKS_DATABASE_URL"])))
        stays, leaves = (launch(WorkerProcess, name, "--queues", "long") for name in ("stays", "leaves"))
        wait_for(lambda: "Waiting to start. The database is empty" in stays.output)
        assert database.schema_age() == "older"

        servers = [launch(Service, name, "--no-workers", "--port", "0") for name in ("one", "two")]
        for command in *servers, stays, leaves:
            command.wait_until_ready()
        assert (len(names()), servers[0].descendants()) == (2, [])
        route = f"{servers[1].url}/api/auth/links/{servers[0].link.rpartition('/')[2]}"
        assert httpx.post(route, json={"name": "ada", "password": "a long password"}).json()["is_admin"]

        lost = launch(WorkerProcess, "lost", TWOCLICKS_STORAGE=str(tmp_path / "elsewhere"))
        wait_for(lambda: "Waiting to start. The store is not the one" in lost.output)
        lost.stop()

        (child,) = leaves.descendants()
        for process in child, leaves.process:  # As a service manager signals a whole group.
            process.terminate()
        assert leaves.process.wait(90) == 0
        assert has_exited(child)
        assert "start again" not in leaves.output
        assert [name in stays.output for name in names()] == [True]

        (child,) = stays.descendants()
        with database.write() as session:
            session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        for command in *servers, stays:
            assert command.process.wait(90) == 1
            assert "A newer release of twoclicks has upgraded the database" in command.output
            assert "Traceback" not in command.output
        assert has_exited(child)
        assert leaves.launch().process.wait(90) == 1
        assert "from a newer release" in leaves.output


def test_a_card_is_counted_among_those_that_are_visible(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert read_device("cuda:1")[1]["CUDA_VISIBLE_DEVICES"] == "1"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4, 6")
    assert read_device("cuda:1") == ("cuda", {"CUDA_VISIBLE_DEVICES": "6"})
    for device in "cuda:2", "cuda:", "cuda:-1", "1", "gpu":
        with pytest.raises(InputError, match="There is no"):
            read_device(device)


@pytest.mark.parametrize("queues", ["", " , ", "long,fast"])
def test_unknown_queues_are_refused(queues):
    with pytest.raises(InputError, match="Give --queues some of: interactive, background, long"):
        read_queues(queues)


def test_a_broker_that_nobody_else_hears_is_refused(tmp_path):
    check_broker_url(Settings(data=tmp_path), shared=True)
    with pytest.raises(InputError, match="no other machine hears"):
        check_broker_url(Settings(data=tmp_path, database_url="postgresql://127.0.0.1/none"), shared=True)
    with pytest.raises(InputError, match="cannot be used") as refusal:
        check_broker_url(Settings(data=tmp_path, broker_url="reddis://:secret@127.0.0.1"), shared=False)
    assert "secret" not in str(refusal.value)


def test_one_thread_means_one_in_every_library():
    script = """
import threading, twoclicks_worker, cv2, numba, torch
from twoclicks_worker.vision.progress import Progress
(busy,) = Progress().map("", lambda _: threading.active_count(), [0])
print(torch.get_num_threads(), cv2.getNumThreads(), numba.config.NUMBA_NUM_THREADS, busy)
"""
    environment = os.environ | {"TWOCLICKS_THREADS": "1", "OMP_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).split() == [b"1"] * 4
