"""What every request passes before its body is read: host, origin, sign-in, rate and size."""

from functools import partial

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from twoclicks_core.database import Database, write_check
from twoclicks_server import browsers
from twoclicks_server.accounts import Caller, identify
from twoclicks_server.body_limits import PREDICT, check_size
from twoclicks_server.errors import outage, reply_to
from twoclicks_server.escort import CutOffError, Escort
from twoclicks_server.signed_in import check_signed_in, not_signed_in
from twoclicks_server.throttle import RateLimit, address_of

_PROBES = ("/healthz", "/readyz", "/metrics")
"""Monitors ask for these by a machine's own address. They hold nothing private, or check a token."""
_OPEN = "/api/auth/"


class Gate:
    """Leaves the `Caller`, or None, in `request.state.caller`."""

    def __init__(self, app: ASGIApp, database: Database, url: str) -> None:
        self.app = app
        self.database = database
        self.url = url
        self.cookie = browsers.cookie_name(url)
        self.headers = {is_page: browsers.safe_headers(url, is_page=is_page) for is_page in (True, False)}
        self.rate = RateLimit()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, path = Request(scope), scope["path"]
        is_api, is_probe = path.startswith("/api/"), path in _PROBES
        escort = Escort(request, receive, send, self.headers[not (is_api or is_probe)])
        write_check.set(None)  # A connection's next request can inherit the context of its last.
        try:
            if not is_probe:
                browsers.check_host(request, self.url)
            if "\0" in path or b"%00" in scope["query_string"]:
                raise HTTPException(422, "The address has %00 in it. Text cannot hold a NUL: leave it out.")
            if is_api:
                caller = await self._identify(request)
                who = caller.id if caller else address_of(request)
                self.rate.count(who, request.app.state.settings.rate_limit)
                request.state.caller = _admit(caller, path)
                escort.check_sign_in = partial(self._admit_again, request, path)
                if caller and not path.startswith(_OPEN):
                    write_check.set(partial(check_signed_in, caller))
            check_size(path, int(request.headers.get("content-length", 0)))
            await self.app(scope, escort.receive, escort.send)
        except Exception as error:
            # The connection then closes, which tells the client that the reply is not whole.
            if isinstance(error, CutOffError) and escort.has_replied:
                return None
            cause = error.refusal if isinstance(error, CutOffError) else error
            refusal = cause if isinstance(cause, HTTPException) else outage(cause)
            if refusal is None or escort.has_replied:
                raise
            await reply_to(refusal)(scope, receive, escort.send_unchecked)
        return None

    async def _admit_again(self, request: Request, path: str) -> None:
        _admit(await self._identify(request), path)

    async def _identify(self, request: Request) -> Caller | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            secret = request.cookies.get(self.cookie, "")
            if request.method not in ("GET", "HEAD"):
                browsers.check_origin(request, self.url)
        caller = await run_in_threadpool(identify, self.database, secret.strip()) if secret else None
        # Tabs share a cookie, so the page says whose work it is sending.
        if caller and request.headers.get("x-user-id", str(caller.id)) != str(caller.id):
            return None
        return caller


def _admit(caller: Caller | None, path: str) -> Caller | None:
    if path.startswith(_OPEN):
        return caller if caller and caller.scope != "predict" else None
    if caller is None:
        raise not_signed_in()
    if caller.scope == "predict" and not PREDICT.fullmatch(path):
        raise HTTPException(403, "This token is only for prediction. Use a token with full access.")
    return caller
