"""Signing in and out, and the one-time links. Only what is under /api/auth/ needs no sign-in."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field
from sqlalchemy import delete
from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.tables import Link, LinkKind, Project, Role, Token, User
from twoclicks_server import accounts, audit, browsers, joining, throttle
from twoclicks_server.deps import DatabaseDep, MaybeUser, PublicUrl
from twoclicks_server.schemas import Input, Name, Output, Password, UserOut

router = APIRouter(prefix="/auth", tags=["sign-in"])

_WRONG = "The name or the password is wrong. Try again, or ask the admin for a reset link."


class SessionOut(Output):
    user: UserOut | None
    needs_setup: bool
    sso: bool = Field(description="The server offers single sign-on.")


class Login(Input):
    name: str = Field(max_length=100)
    password: str = Field(max_length=256)


class LinkOut(Output):
    kind: LinkKind
    project_id: int | None
    project_name: str | None
    role: Role | None
    user_name: str | None


class Join(Input):
    name: Name | None = None
    password: Password | None = None


@router.get("/session")
def get_session(user: MaybeUser, request: Request, database: DatabaseDep) -> SessionOut:
    with database.read() as session:
        return SessionOut(
            user=UserOut.model_validate(user) if user else None,
            needs_setup=accounts.needs_setup(session),
            sso=request.app.state.settings.oidc_issuer is not None,
        )


@router.post("/login")
def log_in(body: Login, request: Request, response: Response, database: DatabaseDep) -> UserOut:
    with throttle.attempt(database, request, accounts.fold(body.name)):
        with database.read() as session:
            found = accounts.find_user(session, body.name)
        if not accounts.password_matches(found.password_hash if found else None, body.password) or not found:
            audit.record_failed_sign_in(database, request, body.name)
            raise HTTPException(401, _WRONG)
    with database.write() as session:
        user = session.get_one(User, found.id)
        if user.password_hash != found.password_hash:  # It was changed during the slow check.
            raise HTTPException(401, _WRONG)
        if user.shut_out_at:
            raise HTTPException(403, "This account is shut out. Ask the server's admin.")
        joining.start_session(session, request, response, user, "with a password")
    return UserOut.model_validate(user)


@router.post("/logout", status_code=204)
def log_out(
    user: MaybeUser, request: Request, response: Response, database: DatabaseDep, url: PublicUrl
) -> None:
    if user and user.scope == "session":
        with database.write() as session:
            session.execute(delete(Token).where(Token.digest == user.token_digest))
            audit.record(session, request, "sign_out", "Signed out.")
    for purpose in "session", "sso":
        browsers.delete_cookie(response, url, purpose)


@router.get("/links/{secret}")
def get_link(secret: str, request: Request, database: DatabaseDep) -> LinkOut:
    link = try_link(database, request, secret)
    with database.read() as session:
        return LinkOut(
            kind=link.kind,
            project_id=link.project_id,
            project_name=session.get_one(Project, link.project_id).name if link.project_id else None,
            role=link.role,
            user_name=session.get_one(User, link.user_id).name if link.kind == "reset" else None,
        )


@router.post("/links/{secret}")
def use_link(
    secret: str, body: Join, caller: MaybeUser, request: Request, response: Response, database: DatabaseDep
) -> UserOut:
    """Make the first admin, reset a password or accept an invitation. Someone signed in accepts with `{}`."""
    kind = try_link(database, request, secret).kind
    if kind == "invitation" and caller and body.password is None:
        with database.write() as session:
            user = session.get_one(User, caller.id)
            joining.accept_invitation(session, request, _open_link(session, secret), user)
        return UserOut.model_validate(user)

    if body.password is None:
        raise InputError("Choose a password of at least 8 characters.")
    password_hash = accounts.hash_password(body.password)
    with database.write() as session:
        link = _open_link(session, secret)
        if kind == "reset":
            user = session.get_one(User, link.user_id)
            # Whoever had the old password may have connected a sign-on of their own.
            user.sso_subject = None
            audit.record(session, request, "password", "Set their password with a reset link.", user=user)
        else:
            user = joining.make_account(session, request, link, body.name)
        accounts.set_password(session, user, password_hash)
        joining.start_session(session, request, response, user, "with a link")
    return UserOut.model_validate(user)


def try_link(database: Database, request: Request, secret: str) -> Link:
    """A wrong one counts as a wrong password does."""
    with throttle.attempt(database, request, f"link {secret}"), database.read() as session:
        return _open_link(session, secret)


def _open_link(session: Session, secret: str) -> Link:
    link = joining.find_link(session, secret)
    if link is None or link.kind == "connect":
        raise HTTPException(404, "This link has been used or has expired. Sign in, or ask for a new one.")
    return link
