"""Passwords, tokens and one-time links. The database keeps only hashes of them."""

import hashlib
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.names import fold as fold
from twoclicks_core.outages import DatabaseBusyError
from twoclicks_core.statements import Statement
from twoclicks_core.tables import Link, LinkKind, Role, Scope, Token, User, now

IDLE_SESSION_LIFE = timedelta(days=30)
LINK_LIFE: dict[LinkKind, timedelta] = {
    "setup": timedelta(days=7),
    "invitation": timedelta(days=7),
    "reset": timedelta(days=1),
    "connect": timedelta(minutes=15),
}
_LAST_USED_STEP = timedelta(minutes=10)

hasher = PasswordHasher()
_hashing = threading.BoundedSemaphore(2)  # Each hash takes 64 MB.

_TOKEN_AND_USER = Statement(
    select(User.id, User.name, User.is_admin, Token.id.label("token_id"), Token.scope, Token.last_used_at)
    .join(Token)
    .where(Token.digest == bindparam("digest"), User.shut_out_at.is_(None))
)


@dataclass(frozen=True)
class Caller:
    """The user behind a request, and the token that proved it."""

    id: int
    name: str
    is_admin: bool
    token_id: int
    token_digest: str
    scope: Scope


def digest(secret: str) -> str:
    """A fast hash is enough, as every secret has 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


def hash_password(password: str) -> str:
    with _hashing:
        return hasher.hash(password)


def password_matches(password_hash: str | None, password: str) -> bool:
    """Takes as long with no hash, so that the time does not tell which names exist."""
    if password_hash is None:
        hash_password(password)
        return False
    try:
        with _hashing:
            return hasher.verify(password_hash, password)
    except VerificationError:
        return False


def set_password(
    session: Session, user: User, password_hash: str | None, *, keep_token_id: int | None = None
) -> None:
    """Also signs the user out of other browsers and voids their reset links. API tokens stay."""
    user.password_hash = password_hash
    sign_out_elsewhere(session, user.id, keep_token_id)
    void_reset_links(session, user.id)


def sign_out_elsewhere(session: Session, user_id: int, keep_token_id: int | None) -> None:
    session.execute(
        delete(Token).where(Token.user_id == user_id, Token.scope == "session", Token.id != keep_token_id)
    )


def void_reset_links(session: Session, user_id: int) -> None:
    session.execute(delete(Link).where(Link.kind.in_(("reset", "connect")), Link.user_id == user_id))


def find_user(session: Session, name: str) -> User | None:
    return session.scalar(select(User).where(User.folded_name == fold(name)))


def find_account(session: Session, user_id: int) -> User | None:
    """Never an author from an archive, who is only a name."""
    return session.scalar(select(User).where(User.id == user_id, User.restored_with.is_(None)))


def first_admin(session: Session) -> User | None:
    admins = select(User).where(User.is_admin, User.shut_out_at.is_(None))
    return session.scalar(admins.order_by(User.id).limit(1))


def needs_setup(session: Session) -> bool:
    admin = first_admin(session)
    return admin is None or not (admin.password_hash or admin.sso_subject)


def issue_token(session: Session, user_id: int, scope: Scope, name: str = "") -> tuple[Token, str]:
    """The row, and the secret, which cannot be had again."""
    secret = f"tc_{secrets.token_urlsafe(32)}"
    token = Token(digest=digest(secret), user_id=user_id, scope=scope, name=name)
    if scope == "session":
        token.last_used_at = now()
        lapsed = Token.last_used_at < now() - IDLE_SESSION_LIFE
        session.execute(delete(Token).where(Token.scope == "session", lapsed))
    session.add(token)
    session.flush()
    return token, secret


def identify(database: Database, secret: str) -> Caller | None:
    row = database.first(_TOKEN_AND_USER, {"digest": (token_digest := digest(secret))})
    if row is None:
        return None
    user_id, name, is_admin, token_id, scope, last_used_at = row
    idle = now() - last_used_at if last_used_at else timedelta.max
    if scope == "session" and idle > IDLE_SESSION_LIFE:
        return None
    # A write on every request would make each one wait for the disk and for other writers.
    if idle > _LAST_USED_STEP:
        # With the disk full or the writers busy, people can still read.
        with suppress(OperationalError, DatabaseBusyError), database.write(shared=True) as session:
            session.execute(update(Token).where(Token.id == token_id).values(last_used_at=now()))
    return Caller(user_id, name, is_admin, token_id, token_digest, scope)


def link_secret(address: str) -> str:
    return address.rpartition("/")[2]


def issue_link(
    session: Session,
    url: str,
    kind: LinkKind,
    *,
    user_id: int | None = None,
    project_id: int | None = None,
    role: Role | None = None,
) -> tuple[Link, str]:
    """The row, and the address to open, which cannot be had again."""
    session.execute(delete(Link).where(Link.expires_at < now()))
    secret = secrets.token_urlsafe(32)
    link = Link(digest=digest(secret), kind=kind, user_id=user_id, project_id=project_id, role=role)
    link.expires_at = now() + LINK_LIFE[kind]
    session.add(link)
    session.flush()
    return link, f"{url}/#/join/{secret}"


def first_admin_link(database: Database, url: str) -> str | None:
    """A link that makes the first admin, or None once they can sign in."""
    with database.write() as session:
        return issue_link(session, url, "setup")[1] if needs_setup(session) else None


def admin_token(database: Database) -> str:
    """A new API token of the first admin, who is made, with no password, if need be."""
    with database.write() as session:
        admin = first_admin(session) or User(name="admin", folded_name="admin", is_admin=True)
        session.add(admin)
        session.flush()
        return issue_token(session, admin.id, "full", "twoclicks token")[1]
