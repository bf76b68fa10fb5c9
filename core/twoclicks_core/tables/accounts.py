"""Who may come in."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from twoclicks_core.tables.base import LinkKind, Numbered, Role, Scope, now


class User(Numbered):
    __tablename__ = "users"

    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)
    """Names that differ only in case are one name."""
    password_hash: Mapped[str | None]
    is_admin: Mapped[bool] = mapped_column(default=False)
    restored_with: Mapped[int | None]
    """The project whose archive named this author. Such a row is only a name, never an account."""
    created_at: Mapped[datetime] = mapped_column(default=now)
    sso_subject: Mapped[str | None] = mapped_column(unique=True, index=True)
    """Who the OpenID Connect provider says this is: its issuer, a space and the subject."""
    shut_out_at: Mapped[datetime | None]
    """From then on the user cannot come in by any way. Their name stays on their work."""


class Token(Numbered):
    """A browser's session or a program's API token. Only the secret's SHA-256 is kept."""

    __tablename__ = "tokens"

    digest: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    scope: Mapped[Scope]
    name: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=now)
    last_used_at: Mapped[datetime | None]


class Link(Numbered):
    """A link that works once. Only the secret's SHA-256 is kept."""

    __tablename__ = "links"

    digest: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[LinkKind]
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    """Whose sign-in a reset or connect link sets, or who made an invitation."""
    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"))
    role: Mapped[Role | None]
    expires_at: Mapped[datetime]


class SignInTry(Numbered):
    """A password or link that was wrong, or is being checked. Kept here so that all servers count it."""

    __tablename__ = "sign_in_tries"

    address: Mapped[str] = mapped_column(index=True)
    target: Mapped[str]
    """The SHA-256 of the name that was tried, as people type passwords there too."""
    at: Mapped[datetime] = mapped_column(default=now)
