"""The rows of jobs, their parts and their helpers, on both databases."""

from contextlib import closing

import pytest
from sqlalchemy import select

from twoclicks_core import job_parts, jobs
from twoclicks_core.database import Database
from twoclicks_core.tables import Job, JobHelper, JobPart, Project


@pytest.fixture(scope="module")
def database(installation, tmp_path_factory):
    """Holds one queued job, whose id is 1."""
    with closing(Database(installation.settings(tmp_path_factory.mktemp("jobs")).database_url)) as database:
        database.migrate()
        with database.write() as session:
            session.add(Project(name="jobs"))
            session.flush()
            session.add(Job(project_id=1))
        yield database


@pytest.fixture
def session(database):
    with database.write() as session, session.begin_nested() as changes:
        yield session
        changes.rollback()


@pytest.fixture
def owner(session):
    """An attempt that shares out 100 items."""
    attempt = jobs.claim(session, 1, "owner")
    job_parts.offer(session, attempt, {}, 100)
    return attempt


def take(session, who, most=10):
    """The next part's range, for a caller that knows of all its parts."""
    part = job_parts.take(session, who, most, session.scalars(select(JobPart.id)).all())
    return part and (part.start, part.stop)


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
    first.hand_back(session)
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


@pytest.mark.parametrize("first", ["done", "failed", "cancelled"])
def test_a_job_ends_once_and_tells_of_it_once(session, monkeypatch, first):
    told = []
    monkeypatch.setattr(jobs, "announce_ending", lambda _, job_id: told.append(job_id))
    attempt = jobs.claim(session, 1)
    if first == "done":
        attempt.finish(session, None)
    if first != "cancelled":
        attempt.fail(session, "It broke.")
    jobs.cancel(session, 1)
    attempt.fail(session, "It broke again.")
    attempt.requeue(session)
    assert (session.get(Job, 1).state, told) == (first, [1])


@pytest.mark.parametrize("journal", [None, {}])
def test_a_job_that_keeps_being_interrupted_fails_but_handing_it_back_is_free(session, journal):
    session.get(Job, 1).journal = journal
    for _ in range(7):
        jobs.claim(session, 1).hand_back(session)
    while attempt := jobs.claim(session, 1):
        attempt.requeue(session)
    job = session.get(Job, 1)
    assert (job.state, job.attempts) == ("failed", 7 + jobs.MAX_ATTEMPTS)
    assert f"interrupted {jobs.MAX_ATTEMPTS} times" in job.error
    assert "memory" in job.error
    assert ("Part of the import" in job.error) == (journal is not None)


def test_parts_cover_every_item_once_and_shrink_towards_the_end(session, owner):
    helper, parts = job_parts.join(session, "other"), []
    assert jobs.busy_workers(session) == {"owner": 1, "other": 1}
    while part := take(session, helper if len(parts) % 2 else owner):
        parts.append(range(*part))
    assert [item for part in parts for item in part] == list(range(100))
    assert (len(parts[0]), len(parts[-4])) == (10, 1)
    assert job_parts.join(session, "late") is None


def test_a_part_whose_acknowledgement_was_lost_is_given_again(session, owner):
    first = job_parts.take(session, owner, 5, [])
    assert job_parts.take(session, owner, 5, []) is first
    assert job_parts.take(session, owner, 5, [first.id]).start == 5


def test_a_failed_helpers_part_is_the_owners_and_its_worker_stays_away(session, owner):
    failed, other = job_parts.join(session, "small"), job_parts.join(session, "other")
    part = job_parts.take(session, failed, 10, [])
    failed.fail(session, "No memory.")
    with pytest.raises(jobs.JobLostError):
        job_parts.finish(session, failed, part.id)
    assert (take(session, other), take(session, owner)) == ((10, 20), (0, 10))
    assert job_parts.join(session, "small") is None
    assert "small" not in jobs.busy_workers(session)

    joined = 1
    while helper := job_parts.join(session, f"restarted-{joined}"):
        helper.fail(session, "No memory.")
        joined += 1
    assert joined == job_parts.MAX_FAILED_HELPERS


def test_one_helper_leaves_for_each_queued_job_and_its_part_is_open_to_all(session, owner):
    first, second = job_parts.join(session, "first"), job_parts.join(session, "second")
    take(session, first)
    session.add(Job(project_id=1))
    assert take(session, first) is None
    assert take(session, second) == (10, 20)
    first.hand_back(session)
    jobs.claim(session, jobs.next_queued(session), "first")
    assert take(session, second) == (0, 10)


@pytest.mark.parametrize("how", ["cancelled", "requeued"])
def test_helpers_lose_their_parts_with_the_attempt(session, owner, how):
    helper = job_parts.join(session, "other")
    if how == "cancelled":
        jobs.cancel(session, 1)
        assert not session.scalars(select(JobPart)).all()
    else:
        owner.requeue(session)
        job_parts.offer(session, jobs.claim(session, 1), {}, 100)
    assert helper.is_lost(session)
    assert not session.scalars(select(JobHelper)).all()
    for who in owner, helper:
        with pytest.raises(jobs.JobLostError):
            take(session, who)
