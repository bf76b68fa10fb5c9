"""Reads a server's reply queue in a thread, and hands each reply to the call that waits for it."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from kombu.connection import Connection
from kombu.message import Message
from kombu.messaging import Consumer

from twoclicks_core.broker import RECONNECT_SECONDS, create_celery, failures_of, reply_queue
from twoclicks_core.settings import Settings

Inbox = SimpleQueue[dict[str, Any]]


class Replies:
    def __init__(self, settings: Settings) -> None:
        self.queue = reply_queue(f"replies-{uuid.uuid4().hex}")
        self.breaks = 0
        """How often the connection has failed. Any call that was under way may have been lost."""
        self._connection = create_celery(settings).connection_for_read()
        self._inboxes: dict[str, Inbox] = {}
        self._unstarted = threading.Lock()
        self._closed = threading.Event()

    @contextmanager
    def expect(self) -> Iterator[tuple[str, Inbox]]:
        """A new call's id, and where its reply will be put."""
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._keep_listening, name="replies", daemon=True).start()
        call_id = uuid.uuid4().hex
        self._inboxes[call_id] = SimpleQueue()
        try:
            yield call_id, self._inboxes[call_id]
        finally:
            del self._inboxes[call_id]

    def close(self) -> None:
        self._closed.set()

    def _keep_listening(self) -> None:
        while not self._closed.is_set():
            try:
                with self._connection.clone() as connection:
                    self._listen(connection.ensure_connection(max_retries=0))
            except failures_of(self._connection):
                self.breaks += 1
                self._closed.wait(RECONNECT_SECONDS / 4)

    def _listen(self, connection: Connection) -> None:
        with Consumer(connection, [self.queue], callbacks=[self._deliver], accept=["json"], no_ack=True):
            while not self._closed.is_set():
                with suppress(TimeoutError):
                    connection.drain_events(timeout=1)

    def _deliver(self, reply: dict[str, Any], message: Message) -> None:
        # A reply that comes after its call has ended is dropped.
        if inbox := self._inboxes.get(message.properties["correlation_id"]):
            inbox.put(reply)
