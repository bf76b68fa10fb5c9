"""Coming in: using a one-time link, with a password or by single sign-on, and starting a session."""

from fastapi import HTTPException, Request, Response
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from twoclicks_core.errors import InputError
from twoclicks_core.tables import Link, Membership, Project, User, now
from twoclicks_server import accounts, audit, browsers
from twoclicks_server.deps import covers


def find_link(session: Session, secret: str) -> Link | None:
    """In a write, no one else can use it up before the commit."""
    link = session.scalar(select(Link).where(Link.digest == accounts.digest(secret), Link.expires_at > now()))
    if (
        link is None
        or (link.kind == "setup" and not accounts.needs_setup(session))
        or (link.project_id and session.get_one(Project, link.project_id).deleted_at)
    ):
        return None
    return link


def make_account(session: Session, request: Request, link: Link, name: str | None) -> User:
    """With the setup link or an invitation."""
    user = (accounts.first_admin(session) or User(is_admin=True)) if link.kind == "setup" else User()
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
    audit.record(session, request, "user", "Made their account.", user=user)
    if link.kind == "setup":
        session.execute(delete(Link).where(Link.kind == "setup"))
    else:
        accept_invitation(session, request, link, user)
    return user


def accept_invitation(session: Session, request: Request, link: Link, user: User) -> None:
    """Someone who has the role already, such as the admin trying the link, does not use it up."""
    assert link.role is not None
    membership = session.get(Membership, (link.project_id, user.id))
    if not (user.is_admin or (membership and covers(membership.role, link.role))):
        session.merge(Membership(project_id=link.project_id, user_id=user.id, role=link.role))
        session.delete(link)
        text = f"Joined by invitation, as {link.role}."
        audit.record(session, request, "member", text, user=user, project_id=link.project_id)


def start_session(session: Session, request: Request, response: Response, user: User, means: str) -> None:
    """`means` ends the sentence "Signed in ..."."""
    _, secret = accounts.issue_token(session, user.id, "session")
    browsers.set_cookie(response, request.app.state.url, "session", secret)
    audit.record(session, request, "sign_in", f"Signed in {means}.", user=user)
