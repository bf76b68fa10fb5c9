"""Gives each request an id, and counts, times and logs it. Every save passes here, so it does little."""

import logging
import re
import secrets
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars

logger = logging.getLogger(__name__)

_WELL_FORMED_ID = re.compile(rb"[A-Za-z0-9][\w.:-]{0,127}")
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_REFUSALS = {401: "not_signed_in", 403: "forbidden", 413: "too_large", 429: "too_many", 503: "unavailable"}
_POLLED = frozenset(("/healthz", "/readyz", "/metrics"))
_CALLER_LEFT = 499


class Observer:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        self._requests = Counter(
            "twoclicks_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "twoclicks_request_seconds",
            "From a request's start to the end of its reply.",
            ["method", "route"],
            buckets=_BUCKETS,
            registry=registry,
        )
        refusals = Counter("twoclicks_refusals", "Requests turned away.", ["reason"], registry=registry)
        self._refusals = {status: refusals.labels(reason) for status, reason in _REFUSALS.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, path, request_id = perf_counter(), scope["path"], _request_id(scope)
        status, ended = _CALLER_LEFT, None
        # It ends with the request's task, and so is still there when Uvicorn logs a traceback.
        bind_contextvars(request_id=request_id.decode())

        async def watching_send(message: Message) -> None:
            nonlocal status, ended
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
            await send(message)
            ended = perf_counter()

        try:
            return await self.app(scope, receive, watching_send)
        finally:
            self._note(scope, _route(scope, path), status, (ended or perf_counter()) - started)

    def _note(self, scope: Scope, route: str, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        if route in _POLLED and status != 401:
            return
        if status in self._refusals:
            self._refusals[status].inc()
        if logger.isEnabledFor(logging.INFO):
            caller = scope.get("state", {}).get("caller")
            fields = {
                "method": method,
                "route": route,
                "status": status,
                "ms": round(1000 * seconds, 1),
                "user": caller and caller.name,
                "address": scope["client"][0] if scope.get("client") else None,
            }
            logger.info("%s %s %d", method, route, status, extra=_ids(scope) | fields)


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _WELL_FORMED_ID.fullmatch(value):
            return bytes(value)
    return secrets.token_hex(8).encode()


def _route(scope: Scope, path: str) -> str:
    """A template and never the path, which may hold a link's secret and has no end of values."""
    if path.startswith("/static/"):
        return "/static"
    if route := scope.get("route"):
        return f"/api{route.path}" if path.startswith("/api/") else str(route.path)
    return "none"


def _ids(scope: Scope) -> dict[str, object]:
    return {
        name: int(text)
        for name, text in scope.get("path_params", {}).items()
        if name.endswith("_id") and text.isdecimal() and len(text) <= 10
    }
