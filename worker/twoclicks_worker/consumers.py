"""Celery workers inside one process. None forks, and each takes a message only when it is free."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from functools import partial

from celery.worker.consumer import Consumer
from kombu.connection import Connection
from kombu.entity import Queue
from kombu.exceptions import OperationalError

from twoclicks_core.broker import RECONNECT_SECONDS, create_celery
from twoclicks_core.errors import UnavailableError
from twoclicks_worker.context import Context
from twoclicks_worker.process import Attempts, start_thread

logger = logging.getLogger(__name__)

Handlers = Mapping[str, Callable[..., None]]
"""By the task's name. Each is called as `handler(celery_task, **kwargs)`."""

_connecting = Attempts("Connecting")


def start_consumers(context: Context, queue: Queue, handlers: Handlers, count: int = 1) -> None:
    """Each has a thread and runs its tasks there. A pool would prefetch what other workers could be doing."""
    for _ in range(count):
        start_thread(partial(_consume, context, queue, handlers))


def _consume(context: Context, queue: Queue, handlers: Handlers) -> None:
    try:
        celery = create_celery(context.settings)
        celery.conf.update(task_queues=[queue], task_default_queue=queue.name)
        celery.set_current()  # Where Celery looks tasks up, in this thread.
        for name, handler in handlers.items():
            celery.task(name=name, bind=True, shared=False, typing=False)(handler)
        celery.WorkController(
            hostname=context.name,
            consumer_cls=_PromptConsumer,
            pool_cls="solo",
            concurrency=1,
            prefetch_multiplier=1,
            use_eventloop=False,  # A process can have only one.
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        ).start()
    except Exception:
        logger.exception("The queue %s cannot be read.", queue.name)
    finally:
        os._exit(1)  # The supervisor starts a whole worker again.


class _PromptConsumer(Consumer):  # type: ignore[misc]
    """Celery's own waits up to half a minute between tries, and logs each one."""

    def ensure_connected(self, connection: Connection) -> Connection:
        while not _connecting.make(partial(_connect, connection)):
            time.sleep(RECONNECT_SECONDS)
        return connection


def _connect(connection: Connection) -> None:
    try:
        connection.ensure_connection(max_retries=0)
    except OperationalError as error:
        raise UnavailableError(f"The broker cannot be reached ({error}).") from error
