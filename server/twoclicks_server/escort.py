"""Stays with a request that the gate let in: limits its body, and ends it if its access ends."""

import time
from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request
from starlette.types import Message, Receive, Send

from twoclicks_server.access import run_guards
from twoclicks_server.body_limits import MAX_AUTH_BYTES, check_json, check_size
from twoclicks_server.errors import outage

RECHECK_SECONDS = 1.0


class CutOffError(Exception):
    """Access ended while the reply was on its way."""

    def __init__(self, refusal: HTTPException) -> None:
        self.refusal = refusal


class Escort:
    def __init__(
        self, request: Request, receive: Receive, send: Send, headers: list[tuple[bytes, bytes]]
    ) -> None:
        self.check_sign_in: Callable[[], Awaitable[object]] | None = None
        self.has_replied = False
        self._request, self._receive, self._send, self._headers = request, receive, send, headers
        self._received = 0
        self._checked_at = time.monotonic()

    async def receive(self) -> Message:
        """By the first call, the request has found its route."""
        if self._received or not getattr(self._request.scope.get("route"), "body_field", None):
            return await self._next_part()
        # FastAPI parses JSON before it runs any dependency. No more of that than anyone may send to sign in.
        headers = self._request.headers
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_AUTH_BYTES:
            try:
                await run_guards(self._request)
            except Exception as error:
                # FastAPI would report any other type of error as a body that it cannot parse.
                raise outage(error) or error from None
        parts = [message := await self._next_part()]
        while message.get("more_body"):
            parts.append(message := await self._next_part())
        if message["type"] != "http.request":
            return message
        body = b"".join(part.get("body", b"") for part in parts)
        if "json" in headers.get("content-type", "").lower():
            check_json(body)
        return {"type": "http.request", "body": body}

    async def send(self, message: Message) -> None:
        """A refusal holds nothing, and the reply to a change is owed even if the change ended the access."""
        if message.get("status", 200) >= 400:
            self.check_sign_in = None
        elif self._request.method == "GET":
            try:
                await self._recheck()
            except HTTPException as refusal:
                raise CutOffError(refusal) from None
        await self.send_unchecked(message)

    async def send_unchecked(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.has_replied = True
            own = dict(message.get("headers", ()))
            defaults = [header for header in self._headers if header[0] not in own]
            message["headers"] = [*message.get("headers", ()), *defaults]
        await self._send(message)

    async def _next_part(self) -> Message:
        message = await self._receive()
        if body := message.get("body"):
            self._received += len(body)
            check_size(self._request.scope["path"], self._received)
            await self._recheck()
        return message

    async def _recheck(self) -> None:
        if self.check_sign_in is None or time.monotonic() - self._checked_at < RECHECK_SECONDS:
            return
        try:
            await self.check_sign_in()
            await run_guards(self._request)
        except Exception as error:
            # Access cannot be changed while the database is away, so a transfer may as well go on.
            if outage(error) is None:
                raise
        self._checked_at = time.monotonic()
