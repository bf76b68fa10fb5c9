"""Stores a route's event with the route's own change, so that neither exists without the other."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, cast

from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import event, select
from sqlalchemy.orm import Session

from twoclicks_core.audit import Action
from twoclicks_core.database import Database
from twoclicks_core.outages import is_disk_full
from twoclicks_core.tables import (
    AuditEvent,
    Image,
    Job,
    LabelClass,
    Link,
    Model,
    Numbered,
    Project,
    Token,
    User,
    Webhook,
    now,
)
from twoclicks_server.audit import record
from twoclicks_server.schemas import Id

logger = logging.getLogger(__name__)

SPELL = timedelta(minutes=10)

_NAMED_BY: dict[str, type[Numbered]] = {
    "project_id": Project,
    "class_id": LabelClass,
    "image_id": Image,
    "invitation_id": Link,
    "job_id": Job,
    "model_id": Model,
    "token_id": Token,
    "user_id": User,
    "webhook_id": Webhook,
}
_ID: TypeAdapter[int] = TypeAdapter(Id)


@dataclass
class Facts:
    """What an event's text is made from."""

    session: Session
    named: dict[type[Numbered], Numbered]
    added: Numbered | None
    body: bytes

    def old[Row: Numbered](self, table: type[Row]) -> Row:
        """The row that the path names, as it was before the request."""
        return cast(Row, self.named[table])

    def new[Row: Numbered](self, table: type[Row]) -> Row:
        """The row that was added, or else the named one as it is now."""
        return (
            self.added if isinstance(self.added, table) else self.session.get_one(table, self.old(table).id)
        )

    @property
    def project_id(self) -> int | None:
        for row in (*self.named.values(), self.added):
            if isinstance(row, Project):
                return row.id
            if isinstance(row, LabelClass | Image | Link | Job | Model):
                return row.project_id
        return None


@dataclass(frozen=True)
class Audited:
    action: Action
    describe: Callable[[Facts], str | None]
    """Gives None where nothing changed."""
    adds: type[Numbered] | None = None
    """The event goes with the transaction that adds such a row. By default, with the route's first."""
    writes: bool = True
    """If the route has no transaction, the event gets its own, before the reply is sent."""
    reads_body: bool = False
    in_spells: bool = False
    """The work takes many requests, so the same event is kept once in a `SPELL`."""


@dataclass
class _Watch:
    rule: Audited
    request: Request
    body: bytes
    named: dict[type[Numbered], Numbered] = field(default_factory=dict)
    is_over: bool = False

    def load_named(self, database: Database) -> None:
        with database.read() as session:
            for name, text in self.request.path_params.items():
                # The route refuses an id that is bad or names nothing.
                with suppress(ValidationError):
                    if (table := _NAMED_BY.get(name)) and (
                        row := session.get(table, _ID.validate_python(text))
                    ):
                        self.named[table] = row

    def store(self, session: Session) -> None:
        self.is_over = True
        session.flush()
        facts = Facts(session, self.named, session.info.get(_Watch), self.body)
        text = self.rule.describe(facts)
        if text and not (self.rule.in_spells and self._is_repeat(session, text, facts.project_id)):
            record(session, self.request, self.rule.action, text, project_id=facts.project_id)

    def store_alone(self, database: Database) -> None:
        try:
            with database.write(shared=True) as session:
                self.store(session)
        except Exception as error:
            # A full disk is just when people want their files.
            if not is_disk_full(error):
                raise
            logger.warning(
                "The disk is full, so the audit trail lacks that user %d fetched %r.",
                *(self.request.state.caller.id, self.request.url.path),
            )

    def _is_repeat(self, session: Session, text: str, project_id: int | None) -> bool:
        same = select(AuditEvent.id).filter_by(
            user_id=self.request.state.caller.id, project_id=project_id, text=text
        )
        return session.scalar(same.where(AuditEvent.at > now() - SPELL).limit(1)) is not None


_current: ContextVar[_Watch | None] = ContextVar("audit", default=None)


def watch_routes(router: APIRouter, rules: dict[str, Audited]) -> None:
    """Call it before the router is included. Routes with no rule, such as saving labels, pay nothing."""
    for route in router.routes:
        if isinstance(route, APIRoute) and route.name in rules:
            others = [one for one in route.dependencies if not isinstance(one.dependency, _Watcher)]
            route.dependencies = [*others, Depends(_Watcher(rules[route.name]), scope="function")]


@dataclass(frozen=True)
class _Watcher:
    rule: Audited

    async def __call__(self, request: Request) -> AsyncIterator[None]:
        database = request.app.state.database
        watch = _Watch(self.rule, request, await request.body() if self.rule.reads_body else b"")
        await run_in_threadpool(watch.load_named, database)
        try:
            with _current.set(watch if self.rule.writes else None):
                yield
        finally:
            # A connection's next request can inherit a copy of this one's context.
            watch.is_over = True
        if not self.rule.writes:
            await run_in_threadpool(watch.store_alone, database)


@event.listens_for(Session, "transient_to_pending")
def _note_added(session: Session, row: Any) -> None:
    if (watch := _current.get()) and type(row) is watch.rule.adds:
        session.info[_Watch] = row


@event.listens_for(Session, "before_commit")
def _store_with_change(session: Session) -> None:
    watch = _current.get()
    if watch and not watch.is_over and (watch.rule.adds is None or _Watch in session.info):
        watch.store(session)
