"""A job that shares out numbers. Files in the folder that its options name steer and record it."""

import os
from pathlib import Path

from tests.support import wait_for
from twoclicks_worker.projects.job_progress import JobProgress
from twoclicks_worker.sharing import spread


def prepare_squaring(setting):
    folder, role = Path(setting.brief), "helper" if setting.helping else "owner"

    def square(number):
        (folder / f"{role}-{os.getpid()}").touch()
        wait_for((folder / f"gate-{role}").exists)
        (folder / f"made-{role}-{number}").touch()
        return number * number

    return square


def squares(context, job):
    made = list(
        spread(context, job, JobProgress(job), "Squaring", prepare_squaring, job.options["folder"], range(40))
    )
    job.commit(lambda session: job.finish(session, None, {"squares": made}))


def raising(context, job):
    raise ERRORS.pop()


ERRORS = []
JOBS = {"predictions": squares, "training": raising}
SHARED = {"prepare_squaring": prepare_squaring}
