"""Adds a request's events to the audit trail."""

from datetime import timedelta

from fastapi import Request
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from twoclicks_core.audit import Action, Actor, add_event
from twoclicks_core.database import Database
from twoclicks_core.logs import current_request_id
from twoclicks_core.names import fold
from twoclicks_core.tables import AuditEvent, User, now

FAILURES_AN_HOUR = 50
"""Anyone can fail to sign in, so only so many are kept."""


def record(
    session: Session,
    request: Request,
    action: Action,
    text: str,
    *,
    user: User | None = None,
    project_id: int | None = None,
) -> None:
    """In the change's own transaction. `user` is who did it, where that is not the request's caller."""
    who = user or request.state.caller
    add_event(session, _actor(request, who.id, who.name), action, text, project_id)


def record_failed_sign_in(database: Database, request: Request, name: str | None) -> None:
    """`name` is the one typed, or None for single sign-on. It may be a password, so only a user's is kept."""
    recent = select(func.count()).where(
        AuditEvent.action == "sign_in_failed", AuditEvent.at > now() - timedelta(hours=1)
    )
    with database.write() as session:
        count = session.execute(recent).scalar_one()
        if count >= FAILURES_AN_HOUR:
            return
        if name is None:
            text = "Failed to sign in by single sign-on."
        elif known := session.scalar(select(User.name).where(User.folded_name == fold(name))):
            text = f"Failed to sign in as {known}."
        else:
            text = "Failed to sign in, with a name that no one has."
        if count + 1 == FAILURES_AN_HOUR:
            text += f" That is {FAILURES_AN_HOUR} in an hour, so the next may be left out."
        add_event(session, _actor(request), "sign_in_failed", text)


def _actor(request: Request, user_id: int | None = None, user_name: str | None = None) -> Actor:
    # Behind a proxy, the address is a header's text.
    address = request.client.host[:64] if request.client else ""
    return Actor(address, user_id, user_name, current_request_id())
