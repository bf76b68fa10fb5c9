"""Makes a snapshot of a service at work into one of a service at rest."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from twoclicks_core import jobs
from twoclicks_core.tables import UNFINISHED, Image, Job, Project, Token, now
from twoclicks_core.upkeep.temporary_files import forget_download

_CUT_SHORT = "The job had not ended when the backup was made, and its files are not in it."


def settle(session: Session) -> None:
    _end_jobs(session)
    _forget_downloads(session)
    # A browser's open pages and cached pictures go by ids, which may now stand for other images.
    session.execute(delete(Token).where(Token.scope == "session"))
    session.execute(
        update(Project).values(live_key=None, live_hint=None, live_worker=None, live_revision_id=0)
    )
    session.execute(
        update(Image).values(
            prepared=False,
            prepare_error=None,
            preparing_until=None,
            wanted_at=None,
            leased_by_id=None,
            leased_until=None,
        )
    )


def _end_jobs(session: Session) -> None:
    """Not through `jobs`, which would call webhooks."""
    for job in session.scalars(select(Job).where(UNFINISHED)).all():
        fix = jobs.PARTLY_IMPORTED if job.journal else "Start it again."
        job.state, job.phase, job.error = "failed", "Failed", f"{_CUT_SHORT} {fix}"
        job.journal, job.seconds_left, job.finished_at = None, None, now()
        jobs.log(session, job.id, job.error)


def _forget_downloads(session: Session) -> None:
    done = session.execute(select(Job.id, Job.result).execution_options(yield_per=200))
    for job_id in [job_id for job_id, result in done if "file" in (result or {})]:
        forget_download(session.get_one(Job, job_id))
