"""Why a job's process failed, in words for the person who started the job."""

import errno
import logging
import signal

from twoclicks_core.errors import UserError
from twoclicks_core.outages import is_disk_full, is_outage

logger = logging.getLogger(__name__)

OUTAGE = (
    "the database or the store did not answer. Check them with `twoclicks doctor`, then start the job again."
)
_MORE_MEMORY = "Close other programs or use a machine with more memory, then start the job again."
# torch, CUDA, ONNX Runtime, OpenCV and the loader of libraries each have their own words, and no MemoryError.
_OUT_OF_MEMORY_SIGNS = (
    "out of memory",
    "allocate memory",
    "not enough memory",
    "insufficient memory",
    "bad_alloc",
    "alloc_failed",
    "failed to map segment",
    "cannot map zero-fill pages",
    "can't start new thread",
)
_SIGKILL = 9


def explain(error: Exception) -> str:
    if not isinstance(error, UserError):
        logger.error("The job failed.", exc_info=error)
    if _is_out_of_memory(error):
        return f"The job ran out of memory. {_MORE_MEMORY}"
    if is_outage(error):
        return f"The work stopped, as {OUTAGE}"
    if isinstance(error, UserError):
        return str(error)
    if is_disk_full(error):
        return (
            "A disk is full. Make room on the worker, the database and the store, then start the job again."
        )
    return f"The job failed ({type(error).__name__}: {str(error)[:300]}). The worker's log has the details."


def explain_exit(exit_code: int) -> str:
    if exit_code == -_SIGKILL:
        return f"The system killed the job, most likely because memory ran out. {_MORE_MEMORY}"
    cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
    return (
        f"The job's process ended without a result ({cause}), which can mean that memory ran out. "
        "See the worker's log, then start the job again."
    )


def _is_out_of_memory(error: BaseException | None) -> bool:
    if error is None:
        return False
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    # A user's error may quote a name with these words in it.
    text = "" if isinstance(error, UserError) else str(error).lower()
    return any(sign in text for sign in _OUT_OF_MEMORY_SIGNS) or _is_out_of_memory(error.__cause__)
