"""One attempt at one job: `python -m twoclicks_worker.job_process WORKER TASKS JOB_ID ATTEMPT`."""

import logging
import os
import sys

from twoclicks_core import jobs
from twoclicks_core.database import Database
from twoclicks_core.errors import UserError
from twoclicks_core.settings import Settings
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.process import JOB_PRIORITY, set_up_process
from twoclicks_worker.task_module import load_tasks

logger = logging.getLogger(__name__)

MORE_MEMORY = "Close other programs or use a machine with more memory, then start the job again."
# torch and ONNX Runtime raise a RuntimeError for this, not a MemoryError.
OUT_OF_MEMORY_SIGNS = ("out of memory", "allocate memory", "bad_alloc")


def main() -> None:
    worker_name, tasks_module, job_id, number = sys.argv[1:]
    set_up_process(f"job {job_id}", priority=JOB_PRIORITY, supervised=True)
    settings = Settings()
    database = Database(settings.database_url)
    attempt = jobs.Attempt(int(job_id), int(number))
    try:
        job = RunningJob(database, attempt)
        load_tasks(tasks_module).JOBS[job.kind](Context(settings, database, worker_name), job)
    except jobs.JobLostError:
        pass
    except Exception as error:
        with database.write() as session:
            attempt.fail(session, _explain(error))
    # The next job need not wait while the interpreter takes torch apart.
    os._exit(0)


def _explain(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    logger.error("The job failed.", exc_info=error)
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in OUT_OF_MEMORY_SIGNS):
        return f"The job ran out of memory. {MORE_MEMORY}"
    return f"The job failed ({type(error).__name__}: {str(error)[:300]}). The server's log has the details."


if __name__ == "__main__":
    main()
