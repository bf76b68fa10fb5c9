"""The Celery app and the message format that the server and the workers share."""

from typing import Any

from celery import Celery
from kombu.entity import Queue
from kombu.transport import TRANSPORT_ALIASES

from twoclicks_core.errors import InputError, UnavailableError, UserError
from twoclicks_core.settings import Settings
from twoclicks_core.workers import QUEUES

TRANSPORT_ALIASES["folder"] = "twoclicks_core.folder_transport:Transport"

BACKGROUND_STEP = "background_step"
RUN_JOB = "run_job"
NO_REPLY = "no_reply"
"""The header that marks an interactive message as a notification."""


def create_celery(settings: Settings) -> Celery:
    app = Celery("twoclicks", set_as_current=False, fixups=[])
    app.conf.update(
        # Unlike broker_url, these two win over a CELERY_BROKER_URL that is meant for some other program.
        broker_read_url=settings.broker_url,
        broker_write_url=settings.broker_url,
        broker_connection_max_retries=None,
        accept_content=["json"],
        task_serializer="json",
        task_queues=[Queue(name, routing_key=name) for name in QUEUES],
        task_default_queue="background",
        task_ignore_result=True,
        worker_enable_remote_control=False,
    )
    return app


def reply_queue(name: str) -> Queue:
    """Where one server process gets its replies. It expires, as that process may die before it reads them."""
    return Queue(name, routing_key=name, durable=False, expires=3600, no_ack=True)


def error_reply(error: UserError) -> dict[str, Any]:
    return {"error": str(error), "bad_input": isinstance(error, InputError)}


def read_reply(reply: dict[str, Any]) -> dict[str, Any]:
    """The result in a reply, which is `{"result": ...}` or an `error_reply`. Raises the worker's error."""
    if "error" in reply:
        raise (InputError if reply["bad_input"] else UnavailableError)(reply["error"])
    result: dict[str, Any] = reply["result"]
    return result
