"""The interactive queue: calls that a person waits for, answered through the broker."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from celery import Task

from twoclicks_core.broker import EDITOR_QUEUE, NO_REPLY, PREDICTION_QUEUE, PREDICTIONS_AT_ONCE, error_reply
from twoclicks_core.errors import UnavailableError, UserError
from twoclicks_core.logs import logged_with
from twoclicks_core.outages import is_disk_full, is_outage
from twoclicks_core.sender import Sender
from twoclicks_worker.consumers import start_consumers
from twoclicks_worker.context import Context
from twoclicks_worker.process import start_thread
from twoclicks_worker.task_module import Tasks

logger = logging.getLogger(__name__)

EDITOR_THREADS = 5
BACKLOG = 4


def start_interactive(context: Context, tasks: Tasks) -> None:
    notifications, sender = _Notifications(), Sender(context.settings)

    def handle(task: Task, /, **kwargs: Any) -> None:
        """Celery has dropped the message if it has expired."""
        request = task.request
        work = partial(tasks.INTERACTIVE[task.name], context, **kwargs)
        answer = partial(_answer, work, request.get("request_id"))
        if request.get(NO_REPLY):
            notifications.add(answer)
            return
        try:
            sender.reply(request.reply_to, request.id, answer())
        except UnavailableError as error:
            logger.warning("A reply was lost. %s", error)

    handlers = dict.fromkeys(tasks.INTERACTIVE, handle)
    predictions = min(PREDICTIONS_AT_ONCE, context.settings.threads or PREDICTIONS_AT_ONCE)
    start_consumers(context, EDITOR_QUEUE, handlers, EDITOR_THREADS)
    start_consumers(context, PREDICTION_QUEUE, handlers, predictions)
    start_thread(lambda: _log_error(_answer(partial(tasks.warm_up, context))))


def _answer(work: Callable[[], object], request_id: str | None = None) -> dict[str, Any]:
    with logged_with(request_id=request_id):
        try:
            return {"result": work()}
        except UserError as error:
            return error_reply(error)
        except Exception as error:
            return error_reply(UnavailableError(_explain(error)))


def _explain(error: Exception) -> str:
    if is_disk_full(error):
        return "The worker's disk is full. Ask the server's admin to make room."
    if is_outage(error):
        return "The worker cannot reach the database. Try again in a moment."
    logger.error("A call failed.", exc_info=error)
    return f"The worker failed ({type(error).__name__}). Its log has the details."


def _log_error(reply: dict[str, Any]) -> None:
    if error := reply.get("error"):
        logger.warning("%s", error)


class _Notifications:
    """Runs the newest few on one thread, so that someone who flips through images never holds up a call."""

    def __init__(self) -> None:
        self._waiting: deque[Callable[[], dict[str, Any]]] = deque(maxlen=BACKLOG)
        self._changed = threading.Condition()
        start_thread(self._run)

    def add(self, answer: Callable[[], dict[str, Any]]) -> None:
        with self._changed:
            self._waiting.append(answer)
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                answer = self._waiting.pop()
            _log_error(answer())
