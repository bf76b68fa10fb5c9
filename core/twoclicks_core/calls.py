"""Sends work to the workers, by name."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from kombu.connection import Connection
from kombu.exceptions import OperationalError
from kombu.message import Message
from kombu.messaging import Consumer
from kombu.mixins import ConsumerMixin

from twoclicks_core.broker import BACKGROUND_STEP, NO_REPLY, RUN_JOB, create_celery, read_reply, reply_queue
from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.settings import Settings
from twoclicks_core.workers import QUEUES, alive_queues

LIVENESS_SECONDS = 0.25
"""How often a waiting call checks that a worker is still alive: more often than one can restart."""
NOTIFICATION_SECONDS = 10
"""A notification that no worker has taken by then is dropped."""


class Workers:
    """Thread-safe. Its methods block, so call them from a thread and not from an event loop."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._celery = create_celery(settings)
        self._database = database
        self._replies = _Replies(self._celery.connection_for_read())

    def call(self, name: str, timeout: float = 30, **kwargs: Any) -> dict[str, Any]:
        """Run an interactive task and return its reply, or raise its InputError or UnavailableError."""
        self._require_worker()
        deadline = time.monotonic() + timeout
        with self._replies.expect() as (call_id, inbox):
            self._send(
                name,
                "interactive",
                kwargs,
                task_id=call_id,
                reply_to=self._replies.queue.name,
                expires=timeout,
            )
            while (left := deadline - time.monotonic()) > 0:
                with suppress(Empty):
                    return read_reply(inbox.get(timeout=min(left, LIVENESS_SECONDS)))
                self._require_worker()
        raise UnavailableError(
            f"The worker did not answer within {timeout:g} seconds. It is busy or still starting: try again."
        )

    def notify(self, name: str, **kwargs: Any) -> None:
        """Run an interactive task that gives no reply, if a worker takes it soon."""
        if "interactive" in self._alive_queues():
            self._send(name, "interactive", kwargs, headers={NO_REPLY: True}, expires=NOTIFICATION_SECONDS)

    def wake_background(self) -> None:
        """Have a background worker look for work. One waiting message serves for any number of changes."""
        if not self._count("background"):
            self._send(BACKGROUND_STEP, "background", {})

    def start_job(self, job_id: int) -> None:
        """Call this once the job's row is committed. Sending a job twice is harmless."""
        self._send(RUN_JOB, "long", {"job_id": job_id})

    def waiting(self) -> dict[str, int]:
        """The number of messages in each queue that no worker has taken yet."""
        return {queue: self._count(queue) for queue in QUEUES}

    def close(self) -> None:
        self._replies.should_stop = True
        self._celery.close()

    def _alive_queues(self) -> set[str]:
        with self._database.read() as session:
            return alive_queues(session)

    def _require_worker(self) -> None:
        if "interactive" not in self._alive_queues():
            raise UnavailableError(
                "No worker is running to answer this. Try again in a moment. "
                "If it goes on, read the output of `twoclicks serve`, which starts the workers."
            )

    def _send(self, name: str, queue: str, kwargs: dict[str, Any], **options: Any) -> None:
        with _broker_errors():
            self._celery.send_task(name, kwargs=kwargs, queue=queue, ignore_result=True, **options)

    def _count(self, queue: str) -> int:
        with _broker_errors(), self._celery.pool.acquire(block=True) as connection:
            connection.ensure_connection(max_retries=0)
            return int(connection.default_channel.queue_declare(queue).message_count)


@contextmanager
def _broker_errors() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise UnavailableError(
            f"The broker cannot be reached ({error}). Check TWOCLICKS_BROKER_URL."
        ) from error


class _Replies(ConsumerMixin):
    """Reads this process's reply queue in a thread, and hands each reply to the call that waits for it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.queue = reply_queue(f"replies-{uuid.uuid4().hex}")
        self._inboxes: dict[str, SimpleQueue[dict[str, Any]]] = {}
        self._unstarted = threading.Lock()

    @contextmanager
    def expect(self) -> Iterator[tuple[str, SimpleQueue[dict[str, Any]]]]:
        """A new call's id, and where its reply will be put."""
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self.run, name="replies", daemon=True).start()
        call_id = uuid.uuid4().hex
        self._inboxes[call_id] = SimpleQueue()
        try:
            yield call_id, self._inboxes[call_id]
        finally:
            del self._inboxes[call_id]

    def get_consumers(self, consumer: Callable[..., Consumer], channel: Any) -> list[Consumer]:
        return [consumer(queues=[self.queue], callbacks=[self._deliver], accept=["json"], no_ack=True)]

    def _deliver(self, reply: dict[str, Any], message: Message) -> None:
        # A reply that comes after its call has timed out is dropped.
        if inbox := self._inboxes.get(message.properties["correlation_id"]):
            inbox.put(reply)
