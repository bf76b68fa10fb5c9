"""A user's ways to sign in and API tokens, and the admin's view of all users."""

from datetime import datetime
from typing import Literal, Self

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.tables import Link, Membership, Token, User, now
from twoclicks_server import accounts, audit, throttle
from twoclicks_server.accounts import Caller
from twoclicks_server.deps import SERVER_ADMIN_ONLY, CurrentUser, DatabaseDep, PublicUrl, locked
from twoclicks_server.routes.members import end_membership, free_images
from twoclicks_server.routes.sso import SsoAddress, send_to_provider
from twoclicks_server.schemas import Id, Input, Name, Output, Password, UserOut

router = APIRouter(tags=["users"])

_NO_PASSWORD = "This account has no password. To have one, ask the server's admin for a reset link."


class AccountOut(UserOut):
    has_password: bool
    has_sso: bool
    shut_out: bool

    @classmethod
    def of(cls, user: User) -> Self:
        return cls(
            **dict(UserOut.model_validate(user)),
            has_password=user.password_hash is not None,
            has_sso=user.sso_subject is not None,
            shut_out=user.shut_out_at is not None,
        )


class ShutOut(Input):
    shut_out: bool


class Confirmation(Input):
    current: str = Field(max_length=256, description="The account's password.")


class PasswordChange(Confirmation):
    new: Password


class TokenCreate(Input):
    name: Name
    scope: Literal["full", "predict"] = "full"


class TokenOut(Output):
    id: int
    name: str
    scope: Literal["full", "predict"]
    created_at: datetime
    last_used_at: datetime | None = Field(description="To within ten minutes.")
    token: str | None = Field(default=None, description="Given only when the token is made.")


class ResetLink(Output):
    url: str


@router.get("/me")
def get_account(caller: CurrentUser, database: DatabaseDep) -> AccountOut:
    with database.read() as session:
        return AccountOut.of(session.get_one(User, caller.id))


@router.post("/me/password", status_code=204)
def change_password(
    body: PasswordChange, request: Request, caller: CurrentUser, database: DatabaseDep
) -> None:
    """Signs the user out everywhere else."""
    user = _confirm_password(database, request, caller, body.current)
    password_hash = accounts.hash_password(body.new)
    with database.write() as session:
        accounts.set_password(session, locked(session, user), password_hash, keep_token_id=caller.token_id)
        audit.record(session, request, "password", "Changed their password.")


@router.post("/me/sso")
def connect_sso(
    body: Confirmation, request: Request, response: Response, caller: CurrentUser, database: DatabaseDep
) -> SsoAddress:
    """Whoever this browser then proves to be at the provider can sign in to this account."""
    _confirm_password(database, request, caller, body.current)
    with database.write() as session:
        _, link = accounts.issue_link(session, "", "connect", user_id=caller.id)
    return send_to_provider(request, response, accounts.link_secret(link), "/account", "/account")


@router.delete("/me/sso", status_code=204)
def disconnect_sso(request: Request, caller: CurrentUser, database: DatabaseDep) -> None:
    """Signs the user out everywhere else."""
    with database.write() as session:
        user = session.get_one(User, caller.id)
        if user.sso_subject is None:
            return
        if user.password_hash is None:
            raise HTTPException(409, _NO_PASSWORD)
        user.sso_subject = None
        accounts.sign_out_elsewhere(session, user.id, caller.token_id)
        audit.record(session, request, "password", "Disconnected their account from single sign-on.")


@router.get("/tokens")
def list_tokens(user: CurrentUser, database: DatabaseDep) -> list[TokenOut]:
    query = select(Token).where(Token.user_id == user.id, Token.scope != "session").order_by(Token.id)
    with database.read() as session:
        return [TokenOut.model_validate(token) for token in session.scalars(query)]


@router.post("/tokens")
def create_token(body: TokenCreate, user: CurrentUser, database: DatabaseDep) -> TokenOut:
    with database.write() as session:
        token, secret = accounts.issue_token(session, user.id, body.scope, body.name)
    return TokenOut.model_validate(token).model_copy(update={"token": secret})


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(token_id: Id, user: CurrentUser, database: DatabaseDep) -> None:
    with database.write() as session:
        token = session.get(Token, token_id)
        if token is None or token.user_id != user.id or token.scope == "session":
            raise HTTPException(404, f"You have no token {token_id}. It may be revoked already.")
        session.delete(token)


@router.get("/users", dependencies=[SERVER_ADMIN_ONLY])
def list_users(database: DatabaseDep) -> list[AccountOut]:
    query = select(User).where(User.restored_with.is_(None)).order_by(User.folded_name)
    with database.read() as session:
        return [AccountOut.of(user) for user in session.scalars(query)]


@router.patch("/users/{user_id}", dependencies=[SERVER_ADMIN_ONLY])
def shut_out_user(
    user_id: Id, body: ShutOut, caller: CurrentUser, request: Request, database: DatabaseDep
) -> AccountOut:
    """Ends their sign-ins, tokens, links and memberships. Their name stays on their work.

    Letting them in again gives back only their password and their single sign-on.
    """
    if user_id == caller.id:
        raise HTTPException(409, "You cannot shut yourself out. Choose another user.")
    with database.write() as session:
        user = _account(session, user_id)
        if body.shut_out != (user.shut_out_at is not None):
            user.shut_out_at = now() if body.shut_out else None
            for table in Token, Link:
                session.execute(delete(table).where(table.user_id == user_id))
            for membership in session.scalars(select(Membership).where(Membership.user_id == user_id)).all():
                end_membership(session, membership)
            text = f"Shut {user.name} out." if body.shut_out else f"Let {user.name} in again."
            audit.record(session, request, "user", text)
    if body.shut_out:
        free_images(database, user_id)
    return AccountOut.of(user)


@router.post("/users/{user_id}/reset-link", dependencies=[SERVER_ADMIN_ONLY])
def create_reset_link(user_id: Id, database: DatabaseDep, url: PublicUrl) -> ResetLink:
    """A link that sets anew how the user signs in, once, within a day. It replaces any earlier one."""
    with database.write() as session:
        if (user := _account(session, user_id)).shut_out_at:
            raise HTTPException(409, f"{user.name} is shut out. Let them in again first.")
        accounts.void_reset_links(session, user_id)
        return ResetLink(url=accounts.issue_link(session, url, "reset", user_id=user_id)[1])


def _account(session: Session, user_id: int) -> User:
    user = accounts.find_account(session, user_id)
    if user is None:
        raise HTTPException(404, f"There is no user {user_id}. Check the id in the list of users.")
    return user


def _confirm_password(database: Database, request: Request, caller: Caller, password: str) -> User:
    """A session that was left open must not be enough to take the account."""
    with database.read() as session:
        user = session.get_one(User, caller.id)
    if user.password_hash is None:
        raise HTTPException(409, _NO_PASSWORD)
    with throttle.attempt(database, request, user.folded_name):
        if not accounts.password_matches(user.password_hash, password):
            raise InputError("The current password is wrong. Try again, or ask the admin for a reset link.")
    return user
