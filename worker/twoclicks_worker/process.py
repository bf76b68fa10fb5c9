"""Priority, logging, lifetime and threads of a worker's or a job's process."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

logger = logging.getLogger(__name__)

# Jobs give way to live refits, and both to whatever a person is waiting for.
BACKGROUND_PRIORITY, JOB_PRIORITY = 8, 19
if sys.platform == "win32":
    BACKGROUND_PRIORITY, JOB_PRIORITY = psutil.BELOW_NORMAL_PRIORITY_CLASS, psutil.IDLE_PRIORITY_CLASS


def set_up_process(name: str, *, priority: int | None, supervised: bool) -> None:
    """A supervised process has a pipe from its parent as standard input, and exits when that closes.

    The system closes it however the parent dies.
    """
    logging.basicConfig(format=f"%(asctime)s {name}: %(message)s", datefmt="%X")
    if priority is not None:
        # On Linux a priority belongs to one thread, and to those that it starts later.
        with suppress(psutil.AccessDenied):  # it was started even lower
            psutil.Process().nice(priority)
    if supervised:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle.
        start_thread(_exit_with_parent)


def start_thread(target: Callable[[], object]) -> None:
    threading.Thread(target=target, daemon=True).start()


def repeat(action: Callable[[], object], seconds: float) -> None:
    """Call `action` in a thread, now and then every so often, whether or not it fails."""

    def loop() -> None:
        while True:
            try:
                action()
            except Exception:
                logger.exception("A periodic task failed, and will be tried again.")
            time.sleep(seconds)

    start_thread(loop)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
