"""What routes ask for by annotation: the service's parts, the caller, and rows that the caller may use.

A row arrives detached, with no transaction left open. A route that changes one loads it again with `locked`.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, get_args

from fastapi import BackgroundTasks, Depends, HTTPException, Path, Request
from sqlalchemy import Connection, bindparam, select
from sqlalchemy.orm import Session

from twoclicks_core.blobs import BlobStore
from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.statements import PlainRow, Statement
from twoclicks_core.tables import (
    Comment,
    Image,
    Job,
    LabelClass,
    Link,
    Membership,
    Model,
    Numbered,
    Project,
    Role,
)
from twoclicks_server.access import guard
from twoclicks_server.accounts import Caller
from twoclicks_server.schemas import MAX_ID
from twoclicks_server.signed_in import IS_SIGNED_IN, not_signed_in

ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""


def _part(name: str) -> Callable[[Request], Awaitable[Any]]:
    async def get(request: Request) -> Any:
        return getattr(request.app.state, name)

    return get


async def _caller(request: Request) -> Any:
    return request.state.caller


async def _server_admin(request: Request) -> None:
    if not request.state.caller.is_admin:
        raise HTTPException(403, "Only the server's admin can do this. Ask them.")


async def _wake_background(request: Request, afterwards: BackgroundTasks) -> None:
    async def wake() -> None:
        request.app.state.workers.wake_background()

    # Only by then is the change stored.
    afterwards.add_task(wake)


DatabaseDep = Annotated[Database, Depends(_part("database"))]
BlobsDep = Annotated[BlobStore, Depends(_part("blobs"))]
WorkersDep = Annotated[Workers, Depends(_part("workers"))]
PublicUrl = Annotated[str, Depends(_part("url"))]
CurrentUser = Annotated[Caller, Depends(_caller)]
MaybeUser = Annotated[Caller | None, Depends(_caller)]
SERVER_ADMIN_ONLY = Depends(guard(_server_admin))
WAKES_BACKGROUND = Depends(_wake_background)


def locked[Row: Numbered](session: Session, row: Row) -> Row:
    """The same row as it is now, which no one else can change until the session commits."""
    return session.get_one(type(row), row.id, with_for_update={"key_share": True})


def role_in(session: Session, user: Caller, project_id: int) -> Role | None:
    if user.is_admin:
        return "admin"
    membership = session.get(Membership, (project_id, user.id))
    return membership.role if membership else None


def covers(role: Role | None, needed: Role) -> bool:
    return role is not None and ROLES.index(role) >= ROLES.index(needed)


def require_role(role: Role | None, needed: Role) -> None:
    if not covers(role, needed):
        raise HTTPException(
            403, f"This needs the {needed} role, and yours is {role}. Ask one of the project's admins."
        )


class Permission:
    """To use the row named by `{noun}_id`, which takes a role in its project."""

    def __init__(self, table: Any, noun: str, needed: Role, *, even_deleted: bool = False) -> None:
        self._table, self._noun, self._needed, self._even_deleted = table, noun, needed, even_deleted
        self._facts = (Project.deleted_at.label("project_deleted_at"), Project.restoring, Membership.role)
        query = select(table, *self._facts).select_from(table)
        if table is Comment:
            query = query.join(Image).join(Project)
        elif table is not Project:
            query = query.join(Project, Project.id == table.project_id)
        is_member = (Membership.project_id == Project.id) & (Membership.user_id == bindparam("user_id"))
        self._query = query.outerjoin(Membership, is_member).where(table.id == bindparam("row_id"))

    def locker(self, *columns: Any) -> Callable[[Connection, Caller, int], PlainRow]:
        """For a route that checks access in its own transaction. It locks the row and gives `columns`."""
        query = self._query.with_only_columns(*columns, *self._facts, IS_SIGNED_IN)
        statement = Statement(query.with_for_update(of=self._table, key_share=True))

        def lock(connection: Connection, user: Caller, row_id: int) -> PlainRow:
            rows = statement.run(connection, user_id=user.id, token_digest=user.token_digest, row_id=row_id)
            if rows and not rows[0].is_signed_in:
                raise not_signed_in()
            return self._admit(rows, user, row_id)

        return lock

    def dependency(self) -> Callable[..., Any]:
        noun = self._noun

        def load(row_id: Annotated[int, Path(alias=f"{noun}_id", ge=0, le=MAX_ID)], request: Request) -> Any:
            user: Caller = request.state.caller
            with request.app.state.database.read() as session:
                rows = session.execute(self._query, {"user_id": user.id, "row_id": row_id}).all()
            return self._admit(rows, user, row_id)[0]

        return guard(load)

    def _admit(self, rows: Sequence[PlainRow], user: Caller, row_id: int) -> PlainRow:
        found = rows[0] if rows else None
        # Until an archive is wholly restored, its project shows nothing but the job.
        if found is None or not (user.is_admin or found.role) or (found.restoring and self._table is not Job):
            # The same answer for a row that is missing and for one in another's project.
            raise HTTPException(
                404, f"There is no {self._noun} {row_id} in your projects. Check the id, or ask to join."
            )
        if found.project_deleted_at and not (self._even_deleted or found.restoring):
            raise HTTPException(404, "The project is deleted. One of its admins can restore it.")
        require_role("admin" if user.is_admin else found.role, self._needed)
        return found


def _permitted(table: Any, noun: str, needed: Role, *, even_deleted: bool = False) -> Any:
    return Depends(Permission(table, noun, needed, even_deleted=even_deleted).dependency())


MemberProject = Annotated[Project, _permitted(Project, "project", "annotator")]
ReviewerProject = Annotated[Project, _permitted(Project, "project", "reviewer")]
AdminProject = Annotated[Project, _permitted(Project, "project", "admin")]
AdminProjectEvenDeleted = Annotated[Project, _permitted(Project, "project", "admin", even_deleted=True)]
MemberImage = Annotated[Image, _permitted(Image, "image", "annotator")]
ReviewerImage = Annotated[Image, _permitted(Image, "image", "reviewer")]
ReviewerClass = Annotated[LabelClass, _permitted(LabelClass, "class", "reviewer")]
MemberComment = Annotated[Comment, _permitted(Comment, "comment", "annotator")]
AdminInvitation = Annotated[Link, _permitted(Link, "invitation", "admin")]
MemberJob = Annotated[Job, _permitted(Job, "job", "annotator")]
AdminJob = Annotated[Job, _permitted(Job, "job", "admin")]
MemberModel = Annotated[Model, _permitted(Model, "model", "annotator")]
AdminModel = Annotated[Model, _permitted(Model, "model", "admin")]
