"""The audit trail and webhooks."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from twoclicks_core.tables.base import Numbered, now


class AuditEvent(Numbered):
    """Who did what. It has no foreign keys, as it outlives what it names. Rows are only ever added."""

    __tablename__ = "audit_events"

    at: Mapped[datetime] = mapped_column(default=now, index=True)
    action: Mapped[str] = mapped_column(index=True)
    text: Mapped[str]
    project_id: Mapped[int | None] = mapped_column(index=True)
    user_id: Mapped[int | None] = mapped_column(index=True)
    user_name: Mapped[str | None]
    address: Mapped[str]
    request_id: Mapped[str | None]


class Webhook(Numbered):
    __tablename__ = "webhooks"

    url: Mapped[str]
    secret: Mapped[str]
    """Not hashed, as it signs each message."""
    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"))
    """None for all projects."""
    created_at: Mapped[datetime] = mapped_column(default=now)


class WebhookDelivery(Numbered):
    """One message for one webhook, stored with the change that it tells of."""

    __tablename__ = "webhook_deliveries"

    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"), index=True)
    message_id: Mapped[str]
    type: Mapped[str]
    job_id: Mapped[int | None]
    body: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    """When to try next. None once it is delivered or given up."""
    delivered: Mapped[bool] = mapped_column(default=False)
    outcome: Mapped[str | None]
    """Of the last try, in words."""
    created_at: Mapped[datetime] = mapped_column(default=now)
