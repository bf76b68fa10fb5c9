"""Addresses that are told when a job ends. Only the server's admin sets them."""

import base64
import secrets
from datetime import datetime

from anyio.from_thread import run
from fastapi import APIRouter, HTTPException
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from twoclicks_core.errors import InputError
from twoclicks_core.tables import Project, Webhook, WebhookDelivery
from twoclicks_core.webhooks import KEPT, start_test
from twoclicks_server.deps import SERVER_ADMIN_ONLY, DatabaseDep
from twoclicks_server.schemas import Id, Input, Output
from twoclicks_server.webhook_addresses import check_url
from twoclicks_server.webhook_sending import deliver

router = APIRouter(prefix="/webhooks", tags=["webhooks"], dependencies=[SERVER_ADMIN_ONLY])

MAX_WEBHOOKS = 50


class WebhookCreate(Input):
    url: str = Field(max_length=2000)
    project_id: Id | None = Field(default=None, description="Null for all projects.")


class DeliveryOut(Output):
    id: int
    message_id: str = Field(description="The header webhook-id, which is the same in each try.")
    type: str
    job_id: int | None
    attempts: int
    delivered: bool
    outcome: str | None = Field(description="Of the last try, in words.")
    due_at: datetime | None = Field(description="Of the next try. Null once it is delivered or given up.")
    created_at: datetime


class WebhookOut(Output):
    id: int
    url: str
    project_id: int | None
    project_name: str | None
    created_at: datetime
    last_delivery: DeliveryOut | None
    secret: str | None = Field(description="Given only when the webhook is made.")


@router.get("")
def list_webhooks(database: DatabaseDep) -> list[WebhookOut]:
    with database.read() as session:
        return [
            _describe(session, row) for row in session.scalars(select(Webhook).order_by(Webhook.id)).all()
        ]


@router.post("")
def create_webhook(body: WebhookCreate, database: DatabaseDep) -> WebhookOut:
    check_url(body.url)
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    with database.write() as session:
        if body.project_id is not None and session.get(Project, body.project_id) is None:
            raise InputError(f"There is no project {body.project_id}. Check the id, or give none for all.")
        if session.execute(select(func.count(Webhook.id))).scalar_one() >= MAX_WEBHOOKS:
            raise InputError(f"A server holds at most {MAX_WEBHOOKS} webhooks. Delete one first.")
        webhook = Webhook(url=body.url, project_id=body.project_id, secret=secret)
        session.add(webhook)
        session.flush()
        return _describe(session, webhook, secret)


@router.delete("/{webhook_id}", status_code=204)
def delete_webhook(webhook_id: Id, database: DatabaseDep) -> None:
    """Messages that still wait for it are dropped."""
    with database.write() as session:
        session.delete(_find(session, webhook_id))


@router.post("/{webhook_id}/test")
def try_webhook(webhook_id: Id, database: DatabaseDep) -> DeliveryOut:
    """Sends a message of the type webhook.test now, once, and says how it went."""
    with database.write() as session:
        letter = start_test(session, _find(session, webhook_id))
    run(deliver, database, letter)
    with database.read() as session:
        _find(session, webhook_id)
        return DeliveryOut.model_validate(session.get_one(WebhookDelivery, letter.delivery.id))


@router.get("/{webhook_id}/deliveries")
def list_deliveries(webhook_id: Id, database: DatabaseDep) -> list[DeliveryOut]:
    """The latest hundred, newest first."""
    with database.read() as session:
        return _latest(session, _find(session, webhook_id), KEPT)


def _find(session: Session, webhook_id: int) -> Webhook:
    if webhook := session.get(Webhook, webhook_id):
        return webhook
    raise HTTPException(404, f"There is no webhook {webhook_id}. It may be deleted already.")


def _latest(session: Session, webhook: Webhook, count: int) -> list[DeliveryOut]:
    query = select(WebhookDelivery).filter_by(webhook_id=webhook.id).order_by(WebhookDelivery.id.desc())
    return [DeliveryOut.model_validate(row) for row in session.scalars(query.limit(count))]


def _describe(session: Session, webhook: Webhook, secret: str | None = None) -> WebhookOut:
    return WebhookOut(
        id=webhook.id,
        url=webhook.url,
        project_id=webhook.project_id,
        project_name=session.scalar(select(Project.name).where(Project.id == webhook.project_id)),
        created_at=webhook.created_at,
        last_delivery=next(iter(_latest(session, webhook, 1)), None),
        secret=secret,
    )
