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
LAST_ACTS_SECONDS = 3

_last_acts: list[Callable[[], object]] = []


def set_up_process(name: str, *, priority: int | None, supervised: bool) -> None:
    """A supervised process has a pipe from its parent as standard input, and exits when that closes.

    The system closes it however the parent dies.
    """
    if priority is not None:
        # On Linux a priority belongs to one thread, and to those that it starts later.
        with suppress(psutil.AccessDenied):  # it was started even lower
            psutil.Process().nice(priority)
    if supervised:
        # Ctrl+C and a service manager signal the whole group, and the parent decides the order of stopping.
        for stop_signal in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop_signal, signal.SIG_IGN)
        start_thread(_exit_with_parent)

    # These are slow to import, and a signal may come meanwhile.
    from twoclicks_core.logs import set_up_logging
    from twoclicks_core.settings import load_settings

    set_up_logging(name, load_settings())


def before_exit(action: Callable[[], object]) -> None:
    """Call `action` when the parent stops this process. It has `LAST_ACTS_SECONDS`."""
    _last_acts.append(action)


def start_thread(target: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread


def repeat(action: Callable[[], object], seconds: float) -> None:
    """Call `action` in a thread, now and then every so often, whether or not it fails."""

    def loop() -> None:
        attempts = Attempts("A periodic task")
        while True:
            attempts.make(action)
            time.sleep(seconds)

    start_thread(loop)


class Attempts:
    """At something that is tried again and again. A failure that goes on is logged once."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._last_failure: type[Exception] | None = None

    def make(self, action: Callable[[], object]) -> bool:
        """Says whether it worked."""
        from twoclicks_core.errors import UserError
        from twoclicks_core.outages import is_disk_full, is_outage

        try:
            action()
        except Exception as error:
            if type(error) is not self._last_failure:
                expected = isinstance(error, UserError) or is_outage(error) or is_disk_full(error)
                cause = str(getattr(error, "orig", error)).partition("\n")[0]
                logger.warning(
                    "%s failed, and will be tried again: %s", self._what, cause, exc_info=not expected
                )
            self._last_failure = type(error)
            return False
        self._last_failure = None
        return True


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    try:
        for action in _last_acts:
            start_thread(action).join(LAST_ACTS_SECONDS)
    finally:
        os._exit(0)
