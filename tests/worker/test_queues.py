"""The three queues, on both installations."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select

from tests.support import wait_for
from tests.support.service import has_exited
from tests.worker.rig import Rig
from twoclicks_core import jobs
from twoclicks_core.broker import PREDICTIONS_AT_ONCE
from twoclicks_core.calls import Workers
from twoclicks_core.errors import InputError, UnavailableError
from twoclicks_core.tables import Worker
from twoclicks_worker.interactive import BACKLOG, EDITOR_THREADS
from twoclicks_worker.process import BACKGROUND_PRIORITY, JOB_PRIORITY


@pytest.fixture(scope="module")
def running_rig(installation, tmp_path_factory):
    with Rig(installation.settings(tmp_path_factory.mktemp("queues") / "a b?c%20d;é")).running() as rig:
        yield rig


@pytest.fixture
def rig(running_rig):
    (running_rig.data / "record").write_text("")
    (running_rig.data / "gate").unlink(missing_ok=True)
    yield running_rig
    running_rig.open_gate()


def test_each_of_many_concurrent_calls_gets_its_own_reply(rig):
    with ThreadPoolExecutor(24) as pool:
        replies = list(pool.map(lambda n: rig.workers.call("echo", n=n, text="é\n"), range(300)))
    assert replies == [{"n": n, "text": "é\n"} for n in range(300)]
    assert not [path for path in (rig.data / "broker").glob("replies*/*") if path.is_file()]


@pytest.mark.parametrize(
    ("kind", "error", "text"),
    [
        ("InputError", InputError, "^Draw a box first.$"),
        ("UnavailableError", UnavailableError, "^Draw a box first.$"),
        ("bug", UnavailableError, r"failed \(ZeroDivisionError\)"),
    ],
)
def test_a_workers_error_is_raised_in_the_caller(rig, kind, error, text):
    with pytest.raises(error, match=text):
        rig.workers.call("fail", kind=kind)


def test_a_call_that_expires_while_it_waits_is_never_run(rig):
    with ThreadPoolExecutor(EDITOR_THREADS) as pool:
        busy = [pool.submit(rig.workers.call, "gated", text="busy") for _ in range(EDITOR_THREADS)]
        wait_for(lambda: len(rig.record()) == EDITOR_THREADS)
        with pytest.raises(UnavailableError, match="did not answer within"):
            rig.workers.call("gated", timeout=0.3, text="late")
        rig.open_gate()
    assert [call.result() for call in busy] == [{"text": "busy"}] * EDITOR_THREADS
    rig.workers.call("gated", text="next")
    assert rig.record() == ["busy"] * EDITOR_THREADS + ["next"]


def test_notifications_run_newest_first_and_never_hold_up_a_call(rig):
    rig.workers.notify("gated", text="first")
    wait_for(rig.record)
    for number in range(20):
        rig.workers.notify("gated", text=str(number))
        assert rig.workers.call("echo", n=number) == {"n": number}
    rig.open_gate()
    wait_for(lambda: len(rig.record()) == 1 + BACKLOG)
    assert min(map(int, rig.record()[1:])) >= 10


def test_with_no_worker_a_call_fails_and_wake_ups_do_not_pile_up(installation, tmp_path):
    rig = Rig(installation.settings(tmp_path))
    with rig.database.write() as session:
        session.add_all(Worker(name=name, queues=["background"]) for name in ("busy", "also busy"))
    with pytest.raises(UnavailableError, match="No worker is running"):
        rig.workers.call("echo", timeout=600)
    for _ in range(3):
        with closing(Workers(rig.settings, rig.database)) as workers:
            workers.notify("echo")
            workers.wake_background()
    assert rig.workers.waiting() == {"interactive": 0, "background": 2, "long": 0}


def test_predictions_take_turns_and_leave_the_editor_its_threads(rig):
    with ThreadPoolExecutor(12) as pool:
        calls = [pool.submit(rig.workers.call, "predict", text="photo") for _ in range(12)]
        wait_for(lambda: len(rig.record()) == PREDICTIONS_AT_ONCE)
        wait_for(lambda: rig.workers.waiting()["interactive"] == 12 - PREDICTIONS_AT_ONCE)
        assert rig.workers.call("echo", box=1) == {"box": 1}
        rig.open_gate()
    assert [call.result() for call in calls] == [{"text": "photo"}] * 12


def test_a_worker_warms_up_and_announces_its_device(rig):
    def devices():
        with rig.database.read() as session:
            return session.scalars(select(Worker.queues).filter_by(device="abacus")).all()

    assert wait_for(devices) == [["interactive"]]


def test_one_wake_up_does_all_background_work_at_low_priority(rig):
    chores = [f"chore-{number:02}" for number in range(20)]
    for name in chores:
        (rig.data / name).touch()
    rig.workers.wake_background()
    wait_for(lambda: sorted(rig.record()) == chores)
    assert rig.worker_process("background").nice() == BACKGROUND_PRIORITY


def test_a_job_reports_from_a_low_priority_process_and_runs_once(rig):
    job_id = rig.add_job("wait")
    rig.workers.start_job(job_id)
    assert rig.job_process(job_id).nice() == JOB_PRIORITY
    job = rig.job(job_id)
    assert (job.state, job.progress, job.seconds_left) == ("running", 0.5, 7)
    assert rig.workers.call("echo", during="training") == {"during": "training"}
    rig.open_gate()
    job = rig.job(job_id, state="done")
    assert (job.progress, job.model_id, job.attempts, job.error) == (1, 42, 1, None)


def test_a_job_whose_message_was_lost_still_runs(rig):
    assert rig.job(rig.add_job("finish", send=False), state="done").model_id == 42


def test_cancel_stops_a_job_that_never_reports_and_skips_a_queued_one(rig):
    running, queued, last = rig.add_job("wait"), rig.add_job("finish"), rig.add_job("finish")
    process = rig.job_process(running)
    with rig.database.write() as session:
        jobs.cancel(session, queued)
        jobs.cancel(session, running)
    rig.job(last, state="done")
    assert has_exited(process)
    assert [(rig.job(n).state, rig.job(n).attempts) for n in (running, queued)] == [
        ("cancelled", 1),
        ("cancelled", 0),
    ]


@pytest.mark.parametrize(
    ("do", "error"),
    [
        ("refuse", "Label an image first."),
        ("crash", "The job failed (KeyError: 'oops')"),
        ("allocate", "The job ran out of memory."),
        ("exit", "The job's process ended without a result (exit code 3)"),
    ],
)
def test_a_failed_job_says_why(rig, do, error):
    job = rig.job(rig.add_job(do), state="failed")
    assert job.error.startswith(error)
    assert rig.log(job.id)[-1] == job.error


def test_a_job_that_the_system_kills_blames_memory(rig):
    job_id = rig.add_job("wait")
    rig.job_process(job_id).kill()
    assert "memory ran out" in rig.job(job_id, state="failed").error


def test_a_job_dies_with_its_worker_and_finishes_under_the_next(rig):
    job_id = rig.add_job("wait")
    process = rig.job_process(job_id)
    rig.worker_process("long").kill()
    wait_for(lambda: has_exited(process))
    rig.open_gate()
    assert rig.job(job_id, state="done").attempts == 2
    assert "The job was interrupted, and will start again." in rig.log(job_id)


def test_a_call_fails_when_its_worker_dies_and_the_next_worker_answers(rig):
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(rig.workers.call, "gated", timeout=60, text="doomed")
        wait_for(rig.record)
        rig.worker_process("interactive").kill()
        with pytest.raises(UnavailableError, match="No worker is running"):
            call.result()
    wait_for(lambda: rig.alive("interactive"))
    assert rig.workers.call("echo", n=1) == {"n": 1}


def test_a_second_worker_takes_what_waits_and_hands_its_work_back_when_it_stops(rig):
    first_job, second_job = rig.add_job("wait"), rig.add_job("wait")
    rig.job_process(first_job)
    count = 2 * PREDICTIONS_AT_ONCE
    with ThreadPoolExecutor(count) as pool:
        with rig.supervisor("interactive", "long") as second:
            second.wait_until_ready()
            assert len(rig.alive("long")) == len(rig.alive("interactive")) == 2
            calls = [pool.submit(rig.workers.call, "predict", text=str(n)) for n in range(count)]
            wait_for(lambda: len(rig.record()) == count)
            process = rig.job_process(second_job)
            assert rig.job(second_job).worker == second.names.of("long")
        assert has_exited(process)
        assert rig.job(second_job).state == "queued"
        assert rig.alive("long") == {rig.first.names.of("long")}
        rig.open_gate()
    assert [call.result()["text"] for call in calls] == [str(n) for n in range(count)]
    assert rig.job(second_job, state="done")
