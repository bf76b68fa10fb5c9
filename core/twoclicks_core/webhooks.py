"""The outbox of webhooks. A message is stored with the change that it tells of, and servers send it later.

So a crash loses none, but may send one twice, with the same id.
"""

import json
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, or_, select, update
from sqlalchemy.orm import Session

from twoclicks_core.tables import Job, Project, Webhook, WebhookDelivery, now

RETRY_WAITS = tuple(timedelta(seconds=wait) for wait in (5, 60, 300, 1800, 7200, 18_000, 36_000, 36_000))
"""After each failed try. They add up to more than a day."""
CLAIM = timedelta(seconds=30)
"""If a server has told nothing of its try by then, it is taken for dead, and any may try again."""
KEPT = 100
"""How many of a webhook's ended deliveries stay to be looked at."""
TEST = "webhook.test"

_JOB_FIELDS = (
    *(Job.id, Job.project_id, Project.name.label("project_name"), Job.kind, Job.state, Job.error),
    *(Job.model_id, Job.created_at, Job.started_at, Job.finished_at),
)


@dataclass(frozen=True)
class Letter:
    """One try at one delivery."""

    delivery: WebhookDelivery
    webhook: Webhook


def announce_ending(session: Session, job_id: int) -> None:
    """Call this in the transaction that ends the job, once its row is changed."""
    project_id = select(Job.project_id).where(Job.id == job_id).scalar_subquery()
    listening = select(Webhook.id).where(or_(Webhook.project_id.is_(None), Webhook.project_id == project_id))
    if webhook_ids := session.scalars(listening).all():
        job = session.execute(select(*_JOB_FIELDS).join_from(Job, Project).where(Job.id == job_id)).one()
        for webhook_id in webhook_ids:
            session.add(_delivery(webhook_id, f"job.{job.state}", job._asdict(), job_id=job_id, due_at=now()))


def start_test(session: Session, webhook: Webhook) -> Letter:
    """A message for the caller to send now. It is never tried again."""
    delivery = _delivery(webhook.id, TEST, {"webhook_id": webhook.id}, attempts=1)
    session.add(delivery)
    session.flush()
    return Letter(delivery, webhook)


def due_webhooks(session: Session) -> list[int]:
    due = select(WebhookDelivery.webhook_id).where(WebhookDelivery.due_at <= now())
    return list(session.scalars(due.distinct()))


def claim_next(session: Session, webhook_id: int) -> Letter | None:
    """Of any number of servers, one gets each try."""
    due = select(WebhookDelivery).filter_by(webhook_id=webhook_id).where(WebhookDelivery.due_at <= now())
    delivery = session.scalar(due.order_by(WebhookDelivery.due_at).limit(1).with_for_update(skip_locked=True))
    if delivery is None:
        return None
    delivery.attempts += 1
    delivery.due_at = now() + CLAIM
    return Letter(delivery, session.get_one(Webhook, webhook_id))


def settle(session: Session, letter: Letter, *, delivered: bool, outcome: str) -> None:
    """Notes how a try went, unless a later one has begun."""
    delivery = letter.delivery
    is_last = delivered or delivery.type == TEST or delivery.attempts > len(RETRY_WAITS)
    due_at = None if is_last else now() + RETRY_WAITS[delivery.attempts - 1]
    session.execute(
        update(WebhookDelivery)
        .filter_by(id=delivery.id, attempts=delivery.attempts)
        .values(delivered=delivered, outcome=outcome, due_at=due_at)
    )
    ended = select(WebhookDelivery.id).filter_by(webhook_id=delivery.webhook_id, due_at=None)
    old = ended.order_by(WebhookDelivery.id.desc()).offset(KEPT)
    session.execute(delete(WebhookDelivery).where(WebhookDelivery.id.in_(old)))


def _delivery(webhook_id: int, kind: str, data: dict[str, Any], **columns: Any) -> WebhookDelivery:
    body = json.dumps({"type": kind, "timestamp": now(), "data": data}, default=datetime.isoformat)
    return WebhookDelivery(
        webhook_id=webhook_id, message_id=f"msg_{uuid.uuid4().hex}", type=kind, body=body, **columns
    )
