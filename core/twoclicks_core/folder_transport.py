"""A kombu transport that needs no server: `folder://localhost/PATH`.

A queue is a folder, and a message is a JSON file that appears and is claimed by an atomic rename. Each
consumer has a bell: a loopback UDP socket, named in the queue's `bells` folder, that producers ring with an
empty datagram. So a message is picked up at once and an idle consumer sleeps. A lost ring costs a second.

Delivery is at most once: what must survive a crash is in the database.
"""

import json
import math
import os
import select
import shutil
import socket
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any
from urllib.parse import quote

from kombu.connection import Connection
from kombu.transport import virtual

from twoclicks_core.blobs import atomic_write

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 1.0
STALE_BELL_SECONDS = 10
ABANDONED_SECONDS = 3600
"""A queue that nobody has written to or listened on for this long is deleted."""


class Channel(virtual.Channel):
    connection: Transport

    def __init__(self, connection: Transport, **options: Any) -> None:
        super().__init__(connection, **options)
        # The rest of the last listing, newest first, so that a long queue is not sorted for each message.
        self._listed: dict[str, list[Path]] = defaultdict(list)

    def basic_consume(self, queue: str, *args: Any, **options: Any) -> None:
        self.connection.delete_abandoned_queues()
        self.connection.listen(queue)
        super().basic_consume(queue, *args, **options)

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        super().basic_ack(delivery_tag, multiple)
        if self.qos.prefetch_count:
            # A pool's thread has made room, and the consumer may be asleep at its prefetch limit.
            self.connection.ring(self.connection.port)

    def _put(self, queue: str, message: dict[str, Any], **options: Any) -> None:
        folder = self.connection.folder(queue)
        with atomic_write(folder / f"{time.time_ns():020}-{uuid.uuid4().hex}.json", durable=False) as file:
            file.write(json.dumps(message).encode())
        for bell in folder.glob("bells/*.port"):
            if _age(bell) < STALE_BELL_SECONDS:
                self.connection.ring(int(bell.stem))
            else:
                bell.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        listed = self._listed[queue]
        while True:
            if not listed:
                listed += sorted(self._messages(queue), reverse=True)
            if not listed:
                raise Empty
            path = listed.pop()
            # Another consumer may claim it first, and a power cut may have left it cut off.
            with suppress(FileNotFoundError, ValueError):
                claimed = path.replace(path.with_suffix(f".{uuid.uuid4().hex}"))
                content = claimed.read_bytes()
                claimed.unlink()
                return json.loads(content)

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))

    def _purge(self, queue: str) -> int:
        messages = self._messages(queue)
        for path in messages:
            path.unlink(missing_ok=True)
        return len(messages)

    def _delete(self, queue: str, *args: Any, **options: Any) -> None:
        shutil.rmtree(self.connection.folder(queue), ignore_errors=True)

    def _messages(self, queue: str) -> list[Path]:
        return list(self.connection.folder(queue).glob("*.json"))


class Transport(virtual.Transport):
    Channel = Channel
    cycle: Any
    driver_type = driver_name = "folder"

    def __init__(self, client: Connection, **options: Any) -> None:
        super().__init__(client, **options)
        self._root = Path(client.virtual_host)
        self._hung: set[Path] = set()
        self._listened_at = 0.0

    def establish_connection(self) -> Transport:
        self._bell = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._bell.bind((LOOPBACK, 0))
        self._bell.setblocking(False)
        self.port: int = self._bell.getsockname()[1]
        super().establish_connection()
        return self

    def close_connection(self, connection: Transport) -> None:
        super().close_connection(connection)
        while self._hung:
            self._hung.pop().unlink(missing_ok=True)
        self._bell.close()

    def drain_events(self, connection: Transport, timeout: float | None = None, **options: Any) -> None:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            if time.monotonic() - self._listened_at > POLL_SECONDS:
                for queue in self._callbacks:
                    self.listen(queue)
            # Silenced before looking, so that a ring that comes after the look is heard.
            with suppress(OSError):
                while True:
                    self._bell.recv(1)
            with suppress(Empty):
                self.cycle.get(self._deliver)
                return
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            select.select([self._bell], [], [], min(left, POLL_SECONDS))

    def folder(self, queue: str) -> Path:
        return self._root / f"{quote(queue, safe='')}.queue"

    def listen(self, queue: str) -> None:
        """Hang this consumer's bell in the queue, and show that both are still in use."""
        bell = self.folder(queue) / "bells" / f"{self.port}.port"
        bell.parent.mkdir(parents=True, exist_ok=True)
        bell.touch()
        os.utime(self.folder(queue))
        self._hung.add(bell)
        self._listened_at = time.monotonic()

    def ring(self, port: int) -> None:
        with suppress(OSError):
            self._bell.sendto(b"", (LOOPBACK, port))

    def delete_abandoned_queues(self) -> None:
        for folder in self._root.glob("*.queue"):
            if _age(folder) > ABANDONED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _age(path: Path) -> float:
    """Seconds since it last changed."""
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return math.inf
