from datetime import timedelta

import pytest

from twoclicks_core import jobs
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Job, Project, now


@pytest.fixture
def session(tmp_path):
    """Holds one queued job, whose id is 1."""
    database = Database(Settings(data=tmp_path).database_url)
    database.migrate()
    with database.write() as session:
        session.add(Project(name="jobs"))
        session.flush()
        session.add(Job(project_id=1))
        yield session
    database.close()


def test_a_job_is_claimed_once(session):
    assert jobs.claim(session, 1) == jobs.Attempt(job_id=1, number=1)
    assert jobs.claim(session, 1) is None


def test_an_attempt_that_was_taken_for_dead_can_change_nothing(session):
    first = jobs.claim(session, 1)
    first.requeue(session)
    second = jobs.claim(session, 1)
    with pytest.raises(jobs.JobLostError):
        first.finish(session, model_id=1)
    first.fail(session, "Too late.")
    first.requeue(session)
    assert (first.is_lost(session), second.is_lost(session)) == (True, False)
    second.finish(session, model_id=2)
    job = session.get(Job, 1)
    assert (job.state, job.model_id, job.error) == ("done", 2, None)


def test_a_cancelled_job_cannot_finish(session):
    attempt = jobs.claim(session, 1)
    jobs.cancel(session, 1)
    with pytest.raises(jobs.JobLostError):
        attempt.finish(session, model_id=1)
    assert session.get(Job, 1).state == "cancelled"


def test_a_finished_job_cannot_be_cancelled(session):
    jobs.claim(session, 1).finish(session, model_id=1)
    jobs.cancel(session, 1)
    assert session.get(Job, 1).state == "done"


def test_only_a_job_with_no_recent_heartbeat_is_silent(session):
    attempt = jobs.claim(session, 1)
    attempt.update(session, heartbeat_at=now() - timedelta(minutes=2))
    assert jobs.silent_attempts(session, timedelta(minutes=1)) == [attempt]
    attempt.beat(session)
    assert jobs.silent_attempts(session, timedelta(minutes=1)) == []


def test_a_job_that_keeps_being_interrupted_fails(session):
    while attempt := jobs.claim(session, 1):
        attempt.requeue(session)
    job = session.get(Job, 1)
    assert (job.state, job.attempts) == ("failed", jobs.MAX_ATTEMPTS)
    assert f"interrupted {jobs.MAX_ATTEMPTS} times" in job.error
