"""The interactive queue: calls that a person waits for, answered through the broker."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from celery import Celery, Task

from twoclicks_core.broker import NO_REPLY, error_reply, reply_queue
from twoclicks_core.errors import UnavailableError, UserError
from twoclicks_worker.context import Context
from twoclicks_worker.process import start_thread
from twoclicks_worker.task_module import Tasks

logger = logging.getLogger(__name__)

BACKLOG = 4


def register_interactive(celery: Celery, context: Context, tasks: Tasks) -> None:
    notifications = _Notifications()

    def handle(task: Task, /, **kwargs: Any) -> None:
        request = task.request
        work = partial(tasks.INTERACTIVE[task.name], context, **kwargs)
        if request.get(NO_REPLY):
            notifications.add(work)
        # Celery checks the expiry when it takes a call, which may then wait for a free thread.
        elif datetime.fromisoformat(request.expires) > datetime.now(UTC):
            reply = _answer(work)
            with celery.producer_or_acquire() as producer:
                producer.publish(
                    reply,
                    exchange="",
                    routing_key=request.reply_to,
                    correlation_id=request.id,
                    serializer="json",
                    declare=[reply_queue(request.reply_to)],
                    retry=True,
                    retry_policy={"max_retries": 1},
                )

    for name in tasks.INTERACTIVE:
        celery.task(name=name, bind=True, shared=False, typing=False)(handle)
    start_thread(partial(_run_unanswered, partial(tasks.warm_up, context)))


def _answer(work: Callable[[], object]) -> dict[str, Any]:
    try:
        return {"result": work()}
    except UserError as error:
        return error_reply(error)
    except Exception as error:
        logger.exception("A call failed.")
        cause = type(error).__name__
        return error_reply(
            UnavailableError(f"The worker failed ({cause}). The server's log has the details.")
        )


def _run_unanswered(work: Callable[[], object]) -> None:
    if error := _answer(work).get("error"):
        logger.warning("%s", error)


class _Notifications:
    """Runs the newest few on one thread, so that someone who flips through images never holds up a call."""

    def __init__(self) -> None:
        self._waiting: deque[Callable[[], object]] = deque(maxlen=BACKLOG)
        self._changed = threading.Condition()
        start_thread(self._run)

    def add(self, work: Callable[[], object]) -> None:
        with self._changed:
            self._waiting.append(work)
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                work = self._waiting.pop()
            _run_unanswered(work)
