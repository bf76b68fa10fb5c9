"""The Celery app, the queues and the message format that the server and the workers share."""

from typing import Any

from celery import Celery
from kombu.connection import Connection
from kombu.entity import Queue
from kombu.exceptions import OperationalError
from kombu.transport import TRANSPORT_ALIASES

from twoclicks_core.errors import InputError, UnavailableError, UserError
from twoclicks_core.settings import Settings

TRANSPORT_ALIASES["folder"] = "twoclicks_core.folder_transport:Transport"

BACKGROUND_STEP = "background_step"
RUN_JOB = "run_job"
NO_REPLY = "no_reply"
"""The header that marks an interactive message as a notification."""

EDITOR_QUEUE = Queue("interactive", routing_key="interactive")
PREDICTION_QUEUE = Queue("predictions", routing_key="predictions")
"""Interactive workers serve it with other threads, so that a flood of predictions holds up no annotator."""
JOB_QUEUE = Queue("long", routing_key="long")
PREDICTIONS_AT_ONCE = 3
"""In one worker. Each has a decoded photo in memory."""

RECONNECT_SECONDS = 1
_UNREAD_SECONDS = 300
_REDIS_OPTIONS = {
    "socket_connect_timeout": 2,
    "socket_timeout": 3,
    "socket_keepalive": True,
    "health_check_interval": 5,
    # No message is delivered twice, as what must survive a crash is in the database.
    "ack_emulation": False,
    "priority_steps": [0],
}


def create_celery(settings: Settings) -> Celery:
    app = Celery("twoclicks", set_as_current=False, fixups=[])
    app.conf.update(
        # Unlike broker_url, these two win over a CELERY_BROKER_URL that is meant for some other program.
        broker_read_url=settings.broker_url,
        broker_write_url=settings.broker_url,
        broker_transport_options=_REDIS_OPTIONS,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        worker_enable_remote_control=False,
    )
    return app


def failures_of(connection: Connection) -> tuple[type[Exception], ...]:
    """What it raises when the broker is away, refuses it or is full."""
    return OperationalError, OSError, *connection.connection_errors, *connection.channel_errors


def call_queue(name: str) -> Queue:
    return PREDICTION_QUEUE if name in ("predict", "marks") else EDITOR_QUEUE


def wake_queue(worker: str) -> Queue:
    """Each background worker has its own, as only one of them can refit a given project's live model."""
    return _own_queue(f"wake-{worker}")


def reply_queue(name: str) -> Queue:
    """Where one server process gets its replies."""
    return _own_queue(name, no_ack=True)


def _own_queue(name: str, **options: Any) -> Queue:
    """It expires, as its process may die before it reads it."""
    return Queue(name, routing_key=name, durable=False, expires=_UNREAD_SECONDS, **options)


def error_reply(error: UserError) -> dict[str, Any]:
    return {"error": str(error), "bad_input": isinstance(error, InputError)}


def read_reply(reply: dict[str, Any]) -> dict[str, Any]:
    """The result in a reply, which is `{"result": ...}` or an `error_reply`. Raises the worker's error."""
    if "error" in reply:
        raise (InputError if reply["bad_input"] else UnavailableError)(reply["error"])
    result: dict[str, Any] = reply["result"]
    return result
