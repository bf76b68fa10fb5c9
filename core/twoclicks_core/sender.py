"""A process's one connection for sending to the broker."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kombu.entity import Queue
from kombu.messaging import Producer

from twoclicks_core.broker import create_celery, failures_of, reply_queue
from twoclicks_core.errors import UnavailableError
from twoclicks_core.settings import Settings

TURN_SECONDS = 2
"""Threads take turns and give up after this long, so a broker that hangs cannot gather them all."""


class Sender:
    """Thread-safe. Each method raises UnavailableError within seconds if the broker is away."""

    def __init__(self, settings: Settings) -> None:
        self._celery = create_celery(settings)
        self._connection = self._celery.connection_for_write()
        self._turn = threading.Lock()

    def send(self, name: str, queue: Queue, kwargs: dict[str, Any], **options: Any) -> None:
        options |= {"queue": queue, "ignore_result": True, "retry": False}
        self._use(lambda producer: self._celery.send_task(name, kwargs=kwargs, producer=producer, **options))

    def reply(self, reply_to: str, call_id: str, reply: dict[str, Any]) -> None:
        options = {"routing_key": reply_to, "correlation_id": call_id, "declare": [reply_queue(reply_to)]}
        self._use(lambda producer: producer.publish(reply, serializer="json", **options))

    def count(self, queue: Queue) -> int:
        """The messages that no worker has taken yet."""
        return int(self._use(lambda producer: queue.bind(producer.channel).queue_declare().message_count))

    def close(self) -> None:
        with self._turn, suppress(*failures_of(self._connection)):
            self._connection.release()

    def _use[Result](self, action: Callable[[Producer], Result]) -> Result:
        if not self._turn.acquire(timeout=TURN_SECONDS):
            raise _unreachable("it does not answer")
        try:
            self._connection.ensure_connection(max_retries=0)
            return action(Producer(self._connection.default_channel, auto_declare=False))
        except failures_of(self._connection) as error:
            broken, self._connection = self._connection, self._connection.clone()
            broken.collect()
            raise _unreachable(error) from error
        finally:
            self._turn.release()


def _unreachable(cause: object) -> UnavailableError:
    return UnavailableError(
        f"The broker cannot be reached ({cause}). Try again in a moment. "
        "If it goes on, check the broker and TWOCLICKS_BROKER_URL."
    )
