"""An HTTP client that costs far less than the server that it measures, as both share a machine."""

import json
import socket
from typing import Any
from urllib.parse import urlsplit


class RefusedError(Exception):
    pass


class LightClient:
    """One kept connection. Replies must state their length."""

    def __init__(self, url: str, token: str = "") -> None:
        address = urlsplit(url)
        self._socket = socket.create_connection((address.hostname, address.port or 80), timeout=60)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")
        self._headers = (
            f"Host: {address.netloc}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
        )

    def send(self, method: str, path: str, body: bytes = b"") -> bytes:
        head = f"{method} {path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n"
        self._socket.sendall(head.encode() + body)
        status, length = self._replies.readline(), 0
        while line := self._replies.readline().strip().lower():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        content = self._replies.read(length)
        if not status.startswith(b"HTTP/1.1 2"):
            raise RefusedError(f"{method} {path}: {status.decode().strip()} {content.decode()}")
        return content

    def json(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(
            self.send(method, path, b"" if body is None else json.dumps(body).encode()) or "null"
        )

    def close(self) -> None:
        self._replies.close()
        self._socket.close()
