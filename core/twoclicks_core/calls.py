"""Sends work to the workers, by name."""

import logging
import threading
import time
from contextlib import suppress
from queue import Empty
from typing import Any

from kombu.entity import Queue
from sqlalchemy.exc import SQLAlchemyError

from twoclicks_core.broker import (
    BACKGROUND_STEP,
    EDITOR_QUEUE,
    JOB_QUEUE,
    NO_REPLY,
    PREDICTION_QUEUE,
    RUN_JOB,
    call_queue,
    read_reply,
    wake_queue,
)
from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.logs import current_request_id
from twoclicks_core.replies import Replies
from twoclicks_core.sender import Sender
from twoclicks_core.settings import Settings
from twoclicks_core.workers import alive_names

logger = logging.getLogger(__name__)

LIVENESS_SECONDS = 0.25
"""How often a waiting call checks that the workers are still alive: more often than one can restart."""
NOTIFICATION_SECONDS = 10
"""A notification that no worker has taken by then is dropped."""
WAKE_SECONDS = 0.1
"""Changes that come closer together than this share a wake-up."""


class Workers:
    """Thread-safe. All but `wake_background` block, so call them from a thread and not from an event loop."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self._sender = Sender(settings)
        self._replies = Replies(settings)
        self._wake_wanted = threading.Event()
        self._closed = threading.Event()
        self._waker = threading.Thread(target=self._keep_waking, name="waker", daemon=True)
        self._waker.start()

    def call(self, name: str, timeout: float = 30, **kwargs: Any) -> dict[str, Any]:
        """Run an interactive task and return its reply, or raise its InputError or UnavailableError.

        If a worker stops or the broker breaks meanwhile, the call may be lost, so it is sent once more.
        """
        deadline = time.monotonic() + timeout
        with self._replies.expect() as (call_id, inbox):
            for _ in range(2):
                servers, breaks = self._answering(), self._replies.breaks
                self._sender.send(
                    name,
                    call_queue(name),
                    kwargs,
                    task_id=call_id,
                    reply_to=self._replies.queue.name,
                    expires=deadline - time.monotonic(),
                    headers={"request_id": current_request_id()},
                )
                while True:
                    with suppress(Empty):
                        return read_reply(inbox.get(timeout=min(_left(deadline, timeout), LIVENESS_SECONDS)))
                    if breaks != self._replies.breaks or not servers <= self._answering():
                        break
        raise UnavailableError("A worker or the broker stopped while this was under way. Try again.", 1)

    def notify(self, name: str, **kwargs: Any) -> None:
        """Run an interactive task that gives no reply, if the broker is there and a worker takes it soon."""
        headers = {NO_REPLY: True, "request_id": current_request_id()}
        with suppress(UnavailableError, SQLAlchemyError):
            self._answering()
            self._sender.send(name, EDITOR_QUEUE, kwargs, headers=headers, expires=NOTIFICATION_SECONDS)

    def wake_background(self) -> None:
        """Have every background worker look for work. It returns at once: call it after the commit."""
        self._wake_wanted.set()

    def start_job(self, job_id: int) -> None:
        """Call this once the job's row is committed. Sending a job twice is harmless."""
        try:
            self._sender.send(RUN_JOB, JOB_QUEUE, {"job_id": job_id})
        except UnavailableError as error:
            logger.warning("Job %d waits for a worker to find it in the database. %s", job_id, error)

    def waiting(self) -> dict[str, int]:
        """The number of messages for each kind of worker that none has taken yet."""
        queues = {
            "interactive": [EDITOR_QUEUE, PREDICTION_QUEUE],
            "background": self._wake_queues(),
            "long": [JOB_QUEUE],
        }
        return {kind: sum(map(self._sender.count, own)) for kind, own in queues.items()}

    def close(self) -> None:
        """A wake-up that is still wanted is sent first."""
        wanted = self._wake_wanted.is_set()
        self._closed.set()
        self._wake_wanted.set()
        self._waker.join()
        if wanted:
            self._wake()
        self._replies.close()
        self._sender.close()

    def _answering(self) -> set[str]:
        with self._database.read() as session:
            if names := alive_names(session, "interactive"):
                return names
        raise UnavailableError(
            "No worker is running to answer this. Try again in a moment. "
            "If it goes on, read the output of `twoclicks serve` or `twoclicks worker`."
        )

    def _wake_queues(self) -> list[Queue]:
        with self._database.read() as session:
            return [wake_queue(name) for name in alive_names(session, "background")]

    def _keep_waking(self) -> None:
        while self._wake_wanted.wait() and not self._closed.is_set():
            self._wake_wanted.clear()
            self._wake()
            self._closed.wait(WAKE_SECONDS)

    def _wake(self) -> None:
        """One waiting message serves for any number of changes. If it is lost, workers look by themselves."""
        with suppress(UnavailableError, SQLAlchemyError):
            for queue in self._wake_queues():
                if not self._sender.count(queue):
                    self._sender.send(BACKGROUND_STEP, queue, {})


def _left(deadline: float, timeout: float) -> float:
    if (left := deadline - time.monotonic()) > 0:
        return left
    raise UnavailableError(
        f"The worker did not answer within {timeout:g} seconds. It is busy or still starting: try again."
    )
