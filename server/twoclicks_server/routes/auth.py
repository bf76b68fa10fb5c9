"""Signing in and out, and the one-time links. These alone need no sign-in."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from twoclicks_core.errors import InputError
from twoclicks_core.tables import Link, LinkKind, Membership, Project, Role, Token, User, now
from twoclicks_server import accounts
from twoclicks_server.deps import DatabaseDep, MaybeUser, PublicUrl, ThrottleDep, covers
from twoclicks_server.gate import cookie_name
from twoclicks_server.schemas import Input, Name, Output, Password, UserOut

router = APIRouter(prefix="/auth", tags=["sign-in"])

_COOKIE_SECONDS = 365 * 24 * 3600  # The server ends an idle session sooner.


class SessionOut(Output):
    user: UserOut | None
    needs_setup: bool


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
def get_session(user: MaybeUser, database: DatabaseDep) -> SessionOut:
    with database.read() as session:
        known = UserOut.model_validate(user) if user else None
        return SessionOut(user=known, needs_setup=accounts.needs_setup(session))


@router.post("/login")
def log_in(
    body: Login,
    request: Request,
    response: Response,
    database: DatabaseDep,
    throttle: ThrottleDep,
    url: PublicUrl,
) -> UserOut:
    with throttle.attempt(request.client.host if request.client else "", accounts.fold(body.name)):
        with database.read() as session:
            user = accounts.find_user(session, body.name)
        if not accounts.password_matches(user.password_hash if user else None, body.password) or not user:
            raise HTTPException(
                401, "The name or the password is wrong. Try again, or ask the admin for a reset link."
            )
    with database.write() as session:
        return _start_session(session, user, response, url)


@router.post("/logout", status_code=204)
def log_out(user: MaybeUser, response: Response, database: DatabaseDep, url: PublicUrl) -> None:
    if user and user.scope == "session":
        with database.write() as session:
            session.execute(delete(Token).where(Token.id == user.token_id))
    response.delete_cookie(cookie_name(url))


@router.get("/links/{secret}")
def get_link(secret: str, database: DatabaseDep) -> LinkOut:
    with database.read() as session:
        link = _find_link(session, secret)
        return LinkOut(
            kind=link.kind,
            project_id=link.project_id,
            project_name=session.get_one(Project, link.project_id).name if link.project_id else None,
            role=link.role,
            user_name=session.get_one(User, link.user_id).name if link.kind == "reset" else None,
        )


@router.post("/links/{secret}")
def use_link(
    secret: str, body: Join, caller: MaybeUser, response: Response, database: DatabaseDep, url: PublicUrl
) -> UserOut:
    """Make the first admin, reset a password or accept an invitation. Someone signed in accepts with `{}`."""
    with database.read() as session:
        kind = _find_link(session, secret).kind
    if kind == "invitation" and caller and body.password is None:
        with database.write() as session:
            user = session.get_one(User, caller.id)
            _accept_invitation(session, _find_link(session, secret, lock=True), user)
            return UserOut.model_validate(user)

    if body.password is None:
        raise InputError("Choose a password of at least 8 characters.")
    password_hash = accounts.hash_password(body.password)
    with database.write() as session:
        link = _find_link(session, secret, lock=True)
        if kind == "reset":
            user = session.get_one(User, link.user_id)
        elif kind == "setup":
            user = _named(session, accounts.first_admin(session) or User(is_admin=True), body.name)
            session.execute(delete(Link).where(Link.kind == "setup"))
        else:
            user = _named(session, User(), body.name)
            _accept_invitation(session, link, user)
        accounts.set_password(session, user, password_hash)
        return _start_session(session, user, response, url)


def _find_link(session: Session, secret: str, *, lock: bool = False) -> Link:
    query = select(Link).where(Link.digest == accounts.digest(secret), Link.expires_at > now())
    link = session.scalar(query.with_for_update() if lock else query)
    if (
        link is None
        or (link.kind == "setup" and not accounts.needs_setup(session))
        or (link.project_id and session.get_one(Project, link.project_id).deleted_at)
    ):
        raise HTTPException(404, "This link has been used or has expired. Sign in, or ask for a new one.")
    return link


def _named(session: Session, user: User, name: str | None) -> User:
    if name is None:
        raise InputError("Choose a name to sign in with.")
    if accounts.find_user(session, name) not in (None, user):
        raise HTTPException(
            409,
            f"The name {name} is taken. Choose another or, if it is yours, sign in and open the link again.",
        )
    user.name, user.folded_name = name, accounts.fold(name)
    session.add(user)
    session.flush()
    return user


def _accept_invitation(session: Session, link: Link, user: User) -> None:
    """Someone who has the role already, such as the admin trying the link, does not use it up."""
    assert link.role is not None
    membership = session.get(Membership, (link.project_id, user.id))
    if not (user.is_admin or (membership and covers(membership.role, link.role))):
        session.merge(Membership(project_id=link.project_id, user_id=user.id, role=link.role))
        session.delete(link)


def _start_session(session: Session, user: User, response: Response, url: str) -> UserOut:
    _, secret = accounts.issue_token(session, user.id, "session")
    secure = url.startswith("https:")
    response.set_cookie(
        cookie_name(url), secret, _COOKIE_SECONDS, httponly=True, samesite="lax", secure=secure
    )
    return UserOut.model_validate(user)
