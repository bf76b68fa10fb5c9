"""Reading the audit trail. Nothing changes or removes an event."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import UTC, datetime
from io import BytesIO
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, Field
from sqlalchemy import select

from twoclicks_core.audit import Action
from twoclicks_core.database import Database
from twoclicks_core.names import fold
from twoclicks_core.spreadsheets import write_table
from twoclicks_core.tables import AuditEvent, Project, User
from twoclicks_server.deps import SERVER_ADMIN_ONLY, AdminProjectEvenDeleted, DatabaseDep
from twoclicks_server.schemas import Id, Input, Name, Output

router = APIRouter(tags=["audit trail"])

MAX_PAGE = 1000


def _in_utc(time: datetime) -> datetime:
    if not 1970 <= time.year < 9999:
        raise ValueError("give a time in the years 1970 to 9998")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]


class AuditFilter(Input):
    action: Action | None = None
    user: Name | None = Field(default=None, description="The name of who did it.")
    since: Time | None = Field(default=None, description="In UTC, unless it names a zone.")
    until: Time | None = Field(default=None, description="Events at this time are left out.")


class AuditPage(AuditFilter):
    before: Id | None = Field(default=None, description="For the next page, the id of this one's last event.")
    limit: int = Field(default=100, ge=1, le=MAX_PAGE)


class AuditEventOut(Output):
    id: int
    at: datetime
    user_id: int | None
    user_name: str | None = Field(description="Null for a command, and for a failed sign-in.")
    action: Action
    text: str
    project_id: int | None
    project_name: str | None
    address: str
    request_id: str | None


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


@router.get("/audit", dependencies=[SERVER_ADMIN_ONLY])
def list_audit_events(page: Annotated[AuditPage, Query()], database: DatabaseDep) -> list[AuditEventOut]:
    """Newest first."""
    return _events(database, None, page)


@router.get("/projects/{project_id}/audit")
def list_project_audit_events(
    project: AdminProjectEvenDeleted, page: Annotated[AuditPage, Query()], database: DatabaseDep
) -> list[AuditEventOut]:
    return _events(database, project.id, page)


@router.get("/audit.csv", dependencies=[SERVER_ADMIN_ONLY], response_class=CsvResponse)
def export_audit_trail(chosen: Annotated[AuditFilter, Query()], database: DatabaseDep) -> CsvResponse:
    return _spreadsheet(database, None, chosen)


@router.get("/projects/{project_id}/audit.csv", response_class=CsvResponse)
def export_project_audit_trail(
    project: AdminProjectEvenDeleted, chosen: Annotated[AuditFilter, Query()], database: DatabaseDep
) -> CsvResponse:
    return _spreadsheet(database, project.id, chosen)


def _events(database: Database, project_id: int | None, page: AuditPage) -> list[AuditEventOut]:
    query = select(*AuditEvent.__table__.columns, Project.name.label("project_name")).outerjoin_from(
        AuditEvent, Project, Project.id == AuditEvent.project_id
    )
    if project_id is not None:
        query = query.where(AuditEvent.project_id == project_id)
    if page.action:
        query = query.where(AuditEvent.action == page.action)
    if page.user:
        user_id = select(User.id).where(User.folded_name == fold(page.user)).scalar_subquery()
        query = query.where(AuditEvent.user_id == user_id)
    if page.since:
        query = query.where(AuditEvent.at >= page.since)
    if page.until:
        query = query.where(AuditEvent.at < page.until)
    if page.before is not None:
        query = query.where(AuditEvent.id < page.before)
    with database.read() as session:
        rows = session.execute(query.order_by(AuditEvent.id.desc()).limit(page.limit))
        return [AuditEventOut.model_validate(row) for row in rows]


def _spreadsheet(database: Database, project_id: int | None, chosen: AuditFilter) -> CsvResponse:
    def pieces() -> Iterator[bytes]:
        """A page at a time, so that a slow reader holds no transaction open."""
        page = AuditPage(**dict(chosen), limit=MAX_PAGE)
        write_table(file := BytesIO(), [AuditEventOut.model_fields])
        yield file.getvalue()
        while events := _events(database, project_id, page):
            write_table(file := BytesIO(), (event.model_dump().values() for event in events))
            yield file.getvalue().removeprefix(BOM_UTF8)
            page.before = events[-1].id

    return CsvResponse(pieces(), headers={"Content-Disposition": 'attachment; filename="audit-trail.csv"'})
