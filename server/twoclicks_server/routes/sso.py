"""Single sign-on. An account at the provider lets no one in: a link does, and ties the two together."""

import itertools
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.errors import UnavailableError
from twoclicks_core.names import MAX_NAME_LENGTH
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Link, User
from twoclicks_server import accounts, audit, browsers, joining, oidc, throttle
from twoclicks_server.deps import DatabaseDep, PublicUrl
from twoclicks_server.routes.auth import try_link
from twoclicks_server.schemas import Input, Output

router = APIRouter(prefix="/auth/sso", tags=["sign-in"])

_FLOW_SECONDS = 15 * 60
_LONGEST_COOKIE = 3800

Reason = Literal["expired", "denied", "provider", "throttled", "unknown", "shut-out", "link", "taken"]
"""The page has the sentence for each, so that no address can put its own words there."""


class _RefusedError(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class SsoStart(Input):
    link: str | None = Field(default=None, max_length=100, description="The secret of a link to use.")
    place: str = Field(default="/", description="Where in the page to go afterwards: what follows the #.")


class SsoAddress(Output):
    url: str = Field(description="At the provider. Open it in the browser that made this request.")


async def _count_start(request: Request) -> None:
    """Anyone may start, and each start asks the provider. In memory, so that saves need not wait for it."""
    request.app.state.sso_starts.count(throttle.address_of(request), throttle.SIGN_ONS_AN_ADDRESS)


@router.post("", dependencies=[Depends(_count_start)])
def start_sso(body: SsoStart, request: Request, response: Response, database: DatabaseDep) -> SsoAddress:
    if body.link is not None:
        try_link(database, request, body.link)
    return send_to_provider(request, response, body.link or "", body.place)


@router.get("/callback", status_code=303, response_class=RedirectResponse)
def finish_sso(
    request: Request, database: DatabaseDep, url: PublicUrl, state: str = "", code: str = ""
) -> RedirectResponse:
    """Where the provider sends the browser. It goes on to the page, with `?sso=REASON` after a failure."""
    settings = _settings(request)
    flow = dict(parse_qsl(request.cookies.get(browsers.cookie_name(url, "sso"), "")))
    seed, link = flow.get("seed"), flow.get("link", "")
    # Only the browser that began a sign-in can finish it, or anyone could sign a victim in as themselves.
    if not seed or not secrets.compare_digest(state.encode(), oidc.state_of(seed).encode()):
        return RedirectResponse(f"{url}/?sso=expired", 303)

    response = RedirectResponse(f"{url}/#{_quoted(flow.get('place', '/'))}", 303)
    try:
        if not code:
            raise _RefusedError("denied")
        with _attempt(database, request, seed):
            identity = _ask_provider(settings, seed, code)
            with database.write() as session:
                user = _admit(session, request, identity, link)
                joining.start_session(session, request, response, user, "by single sign-on")
    except _RefusedError as refused:
        if refused.reason not in ("denied", "throttled"):
            audit.record_failed_sign_in(database, request, None)
        back = _quoted(flow.get("back", "/"))
        response = RedirectResponse(f"{url}/?sso={refused.reason}#{back}", 303)
    browsers.delete_cookie(response, url, "sso")
    return response


def send_to_provider(
    request: Request, response: Response, link: str, place: str, back: str | None = None
) -> SsoAddress:
    """The browser comes back to `place`, or after a failure to `back`: by default, where it set out."""
    settings = _settings(request)
    if browsers.host_of(request.headers.get("origin", settings.url)) != urlsplit(settings.url).hostname:
        raise HTTPException(409, f"Single sign-on works only at {settings.url}. Open that address.")
    seed = secrets.token_urlsafe(32)
    address = oidc.authorization_url(settings, seed)
    flow = {"seed": seed, "link": link, "place": place, "back": back or (f"/join/{link}" if link else place)}
    if len(cookie := urlencode(flow)) > _LONGEST_COOKIE:
        cookie = urlencode({"seed": seed, "link": link})
    browsers.set_cookie(response, settings.url, "sso", cookie, _FLOW_SECONDS)
    return SsoAddress(url=address)


def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    if settings.oidc_issuer is None:
        raise HTTPException(
            404, "This server has no single sign-on. Its admin can set TWOCLICKS_OIDC_ISSUER."
        )
    return settings


def _quoted(place: str) -> str:
    return quote(place, safe="/?&=%+,:")


@contextmanager
def _attempt(database: Database, request: Request, seed: str) -> Iterator[None]:
    try:
        with throttle.attempt(database, request, seed):
            yield
    except HTTPException as error:
        if error.status_code != 429:
            raise
        raise _RefusedError("throttled") from None


def _ask_provider(settings: Settings, seed: str, code: str) -> oidc.Identity:
    try:
        return oidc.identify(settings, seed, code)
    except UnavailableError:
        raise _RefusedError("provider") from None


def _admit(session: Session, request: Request, identity: oidc.Identity, secret: str) -> User:
    known = session.scalar(select(User).where(User.sso_subject == identity.subject))
    if known and known.shut_out_at:
        raise _RefusedError("shut-out")
    if not secret:
        if known is None:
            raise _RefusedError("unknown")
        return known
    link = joining.find_link(session, secret)
    if link is None:
        raise _RefusedError("link")
    if known and link.kind == "invitation":
        joining.accept_invitation(session, request, link, known)
        return known
    if known and known.id != link.user_id:
        raise _RefusedError("taken")
    if link.kind in ("reset", "connect"):
        user = _reconnect(session, request, link)
    else:
        user = joining.make_account(session, request, link, _free_name(session, identity.name))
    user.sso_subject = identity.subject
    return user


def _reconnect(session: Session, request: Request, link: Link) -> User:
    user = session.get_one(User, link.user_id)
    if link.kind == "reset":
        accounts.set_password(session, user, None)
    accounts.void_reset_links(session, user.id)
    audit.record(session, request, "password", "Connected their account to single sign-on.", user=user)
    return user


def _free_name(session: Session, name: str) -> str:
    """Someone else of the same name is someone else."""
    numbered = (f"{name[: MAX_NAME_LENGTH - 10]} {number}" for number in itertools.count(2))
    return next(one for one in itertools.chain([name], numbered) if not accounts.find_user(session, one))
