"""Every error is JSON with one sentence in `detail`."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy import exc

from twoclicks_core.errors import UnavailableError, UserError
from twoclicks_core.logs import current_request_id
from twoclicks_core.names import storable
from twoclicks_core.outages import is_disk_full, is_outage

logger = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 3
_LONGEST_PATH = 200
_RETRY_SECONDS = 5
_DISK_FULL = "The server's disk is full. Ask its admin to make room, then try again."
_DATABASE_AWAY = "The database cannot be reached, or is too busy. Try again in a moment."


def add_error_handlers(app: FastAPI) -> None:
    """The gate answers for outages, as they can also come about before any route is reached."""

    @app.exception_handler(UserError)
    async def refused(_request: Request, error: UserError) -> JSONResponse:
        return reply_to(outage(error) or HTTPException(422, str(error)))

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> JSONResponse:
        return reply_to(malformed(error.errors()))

    @app.exception_handler(Exception)
    async def failed(_request: Request, _error: Exception) -> JSONResponse:
        detail = f"The server failed. Try again; its log has the cause, under request {current_request_id()}."
        return reply_to(HTTPException(500, detail))


def reply_to(error: HTTPException) -> JSONResponse:
    return JSONResponse({"detail": storable(error.detail)}, error.status_code, error.headers)


def outage(error: Exception) -> HTTPException | None:
    """A 503, if the error lies in something that the server depends on, and trying again later may work."""
    if isinstance(error, UnavailableError):
        return HTTPException(503, str(error), {"Retry-After": str(error.retry_after)})
    if is_disk_full(error) or is_outage(error):
        detail = _DISK_FULL if is_disk_full(error) else _DATABASE_AWAY
        # The driver's own error has no statement, and so nothing that a user sent.
        logger.warning("%s %r", detail, error.orig if isinstance(error, exc.DBAPIError) else error)
        return HTTPException(503, detail, {"Retry-After": str(_RETRY_SECONDS)})
    return None


def malformed(problems: Sequence[Mapping[str, Any]]) -> HTTPException:
    sentences = [_describe(one["loc"], one["type"], one["msg"]) for one in problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        sentences.append(f"And {len(problems) - _PROBLEMS_SHOWN} more.")
    return HTTPException(422, " ".join(sentences))


def _describe(location: tuple[str | int, ...], kind: str, message: str) -> str:
    """For example "boxes[2].class_id: Field required."."""
    if kind == "json_invalid":
        return f"The body is not valid JSON: look near character {location[-1]}."
    if location == ("body",) and kind != "value_error":
        return "Send a JSON object as the body, with the header Content-Type: application/json."
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location[1:])
    place = path.removeprefix(".")[:_LONGEST_PATH] or location[0]
    return f"{place}: {message.removeprefix('Value error, ')}."
