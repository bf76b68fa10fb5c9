"""Servers and workers while Redis or PostgreSQL is away, and afterwards."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.service import has_exited
from tests.worker.rig import Rig
from twoclicks_core.errors import UnavailableError
from twoclicks_core.sender import Sender
from twoclicks_core.workers import QUEUES


@pytest.fixture(scope="module")
def rig(team, tmp_path_factory):
    with Rig(team.settings(tmp_path_factory.mktemp("outages"))).running() as rig:
        yield rig


def test_a_servers_replies_expire_and_nothing_else_stays_in_redis(rig):
    sender = Sender(rig.settings)
    sender.reply("replies-of-a-dead-server", "call", {"result": {}})
    sender.close()
    rig.workers.call("echo")
    with redis.from_url(rig.settings.broker_url) as client:
        lasting = [key for key in client.scan_iter() if client.ttl(key) == -1]
        assert client.ttl("replies-of-a-dead-server") > 0
    assert not [key for key in lasting if not key.startswith(b"_kombu.binding")]


def test_jobs_need_no_redis_and_calls_resume_when_it_is_back(team, rig):
    team.redis.kill()
    try:
        with pytest.raises(UnavailableError, match="broker cannot be reached"):
            rig.workers.call("echo")
        rig.workers.notify("echo")
        rig.workers.wake_background()
        assert rig.job(rig.add_job("finish"), state="done")
    finally:
        team.redis.start()
    assert rig.workers.call("echo", n=1) == {"n": 1}


def test_a_redis_that_hangs_holds_up_nobody_for_long(team, rig):
    team.redis.process.send_signal(signal.SIGSTOP)
    try:
        rig.workers.wake_background()
        with ThreadPoolExecutor(20) as pool:
            calls = [pool.submit(rig.workers.call, "echo", timeout=600) for _ in range(20)]
        assert all("broker cannot be reached" in str(call.exception()) for call in calls)
    finally:
        team.redis.process.send_signal(signal.SIGCONT)
    assert rig.workers.call("echo", n=1) == {"n": 1}


def test_the_same_workers_go_on_after_postgresql_is_killed(team, rig):
    processes = [rig.worker_process(queue) for queue in QUEUES]
    job_id = rig.add_job("wait")
    rig.job_process(job_id)
    team.postgresql.kill()
    team.postgresql.start()
    rig.open_gate()
    assert rig.job(job_id, state="done")
    assert rig.workers.call("echo", n=1) == {"n": 1}
    assert not any(map(has_exited, processes))
