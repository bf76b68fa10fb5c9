"""One attempt at one job, or a helper of it.

`python -m twoclicks_worker.job_process WORKER TASKS JOB_ID ATTEMPT [HELPER_ID]`
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.job_parts import Helper
from twoclicks_core.jobs import Attempt, JobLostError
from twoclicks_core.logs import set_up_logging
from twoclicks_core.outages import cannot_write, is_outage, patiently, write_patiently
from twoclicks_core.settings import load_settings
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.job_errors import OUTAGE, explain
from twoclicks_worker.process import JOB_PRIORITY, set_up_process
from twoclicks_worker.task_module import load_tasks


def main() -> None:
    worker_name, tasks_module, job_id, number, *helper_id = sys.argv[1:]
    set_up_process(f"job {job_id}", priority=JOB_PRIORITY, supervised=True)
    settings = load_settings()
    set_up_logging(f"job {job_id}", settings, job_id=job_id)
    attempt = Attempt(int(job_id), int(number))
    context = Context(settings, Database(settings.database_url), worker_name)
    perform(context, tasks_module, Helper(attempt, int(*helper_id)) if helper_id else attempt)
    # The next job need not wait while the interpreter takes torch apart.
    os._exit(0)


def perform(context: Context, tasks_module: str, who: Attempt | Helper) -> None:
    """Do the work, and record why if it fails."""
    try:
        tasks = load_tasks(tasks_module)
        if isinstance(who, Helper):
            from twoclicks_worker.sharing import help_with

            help_with(context, who, tasks.SHARED)
        else:
            job = RunningJob(context.database, who)
            tasks.JOBS[job.kind](context, job)
        return
    except JobLostError:
        return
    except Exception as error:
        # What is done about it comes after this block, which holds on to the failed work's memory.
        reason, passes = explain(error), is_outage(error)
    if passes and isinstance(who, Attempt):
        # Or else one outage would use up all the job's tries.
        with suppress(Exception):
            patiently(lambda: context.blobs.exists(f"scratch/{who.job_id}/probe"))
        _record(context, lambda session: who.requeue(session, OUTAGE))
    else:
        _record(context, lambda session: who.fail(session, reason))


def _record(context: Context, ending: Callable[[Session], None]) -> None:
    write_patiently(context.database, ending, passes=cannot_write)


if __name__ == "__main__":
    main()
