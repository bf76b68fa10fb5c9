"""Events of the audit trail, webhooks and their deliveries."""

from datetime import datetime

from pydantic import BaseModel, Field


class AuditEvent(BaseModel):
    id: int
    at: datetime
    user_id: int | None
    user_name: str | None
    """None for a command, and for a failed sign-in."""
    action: str
    text: str
    project_id: int | None
    project_name: str | None
    address: str
    request_id: str | None


class Delivery(BaseModel):
    id: int
    message_id: str
    type: str
    job_id: int | None
    attempts: int
    delivered: bool
    outcome: str | None
    """Of the last try, in words."""
    due_at: datetime | None
    """Of the next try. None once it is delivered or given up."""
    created_at: datetime


class Webhook(BaseModel):
    id: int
    url: str
    project_id: int | None
    """None for all projects."""
    last_delivery: Delivery | None
    secret: str | None = Field(repr=False)
    """Given only when the webhook is made."""
