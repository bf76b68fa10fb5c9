"""The audit trail and webhooks."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from twoclicks_core.tables.base import Numbered, now


class AuditEvent(Numbered):
    """Who did what. It has no foreign keys, as it outlives what it names."""

    __tablename__ = "audit_events"

    at: Mapped[datetime] = mapped_column(default=now)


class Webhook(Numbered):
    __tablename__ = "webhooks"

    url: Mapped[str]


class WebhookDelivery(Numbered):
    __tablename__ = "webhook_deliveries"

    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"), index=True)
