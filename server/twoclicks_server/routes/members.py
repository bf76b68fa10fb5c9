"""Who belongs to a project, and invitations to it."""

from datetime import datetime

from fastapi import APIRouter, HTTPException
from pydantic import Field
from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from twoclicks_core.batch_writes import write_in_batches
from twoclicks_core.database import Database
from twoclicks_core.tables import Image, Link, Membership, Role, User, now
from twoclicks_server.accounts import find_account, issue_link
from twoclicks_server.deps import (
    AdminInvitation,
    AdminProject,
    CurrentUser,
    DatabaseDep,
    MemberProject,
    PublicUrl,
)
from twoclicks_server.schemas import Id, Input, Output

router = APIRouter(tags=["members"])


class RoleChoice(Input):
    role: Role


class MemberOut(Output):
    user_id: int
    name: str
    role: Role


class InvitationOut(Output):
    id: int
    url: str | None = Field(default=None, description="Given only when the invitation is made.")
    role: Role
    expires_at: datetime


@router.get("/projects/{project_id}/members")
def list_members(project: MemberProject, database: DatabaseDep) -> list[MemberOut]:
    query = select(Membership.user_id, User.name, Membership.role).join(User).order_by(User.folded_name)
    with database.read() as session:
        rows = session.execute(query.where(Membership.project_id == project.id))
        return [MemberOut.model_validate(row) for row in rows]


@router.put("/projects/{project_id}/members/{user_id}")
def set_role(
    project: AdminProject, user_id: Id, body: RoleChoice, caller: CurrentUser, database: DatabaseDep
) -> MemberOut:
    """The server's admin can also add any user this way, with no invitation."""
    with database.write() as session:
        user = find_account(session, user_id)
        membership = session.get(Membership, (project.id, user_id))
        if user is None or not (caller.is_admin or membership):
            raise _not_a_member(user_id)
        if user.shut_out_at:
            raise HTTPException(409, f"{user.name} is shut out. Let them in again on the System page first.")
        if user.is_admin and body.role != "admin":
            raise HTTPException(409, f"{user.name} is the server's admin, and so an admin of every project.")
        session.merge(Membership(project_id=project.id, user_id=user_id, role=body.role))
        if body.role != "admin":
            _void_invitations(session, project.id, user_id)
    return MemberOut(user_id=user_id, name=user.name, role=body.role)


@router.delete("/projects/{project_id}/members/{user_id}", status_code=204)
def remove_member(project: AdminProject, user_id: Id, database: DatabaseDep) -> None:
    """Their labels stay. Images that waited for them go back to the queue."""
    with database.write() as session:
        membership = session.get(Membership, (project.id, user_id))
        if membership is None:
            raise _not_a_member(user_id)
        end_membership(session, membership)
    free_images(database, user_id, Image.project_id == project.id)


@router.post("/projects/{project_id}/invitations")
def invite(
    project: AdminProject, body: RoleChoice, user: CurrentUser, database: DatabaseDep, url: PublicUrl
) -> InvitationOut:
    """A link that lets one person join, within a week."""
    with database.write() as session:
        link, address = issue_link(
            session, url, "invitation", user_id=user.id, project_id=project.id, role=body.role
        )
    return InvitationOut(id=link.id, url=address, role=body.role, expires_at=link.expires_at)


@router.get("/projects/{project_id}/invitations")
def list_invitations(project: AdminProject, database: DatabaseDep) -> list[InvitationOut]:
    query = select(Link).where(Link.project_id == project.id, Link.expires_at > now()).order_by(Link.id)
    with database.read() as session:
        return [InvitationOut.model_validate(link) for link in session.scalars(query)]


@router.delete("/invitations/{invitation_id}", status_code=204)
def revoke_invitation(invitation: AdminInvitation, database: DatabaseDep) -> None:
    with database.write() as session:
        session.execute(delete(Link).where(Link.id == invitation.id))


def end_membership(session: Session, membership: Membership) -> None:
    """Call `free_images` once it is committed."""
    session.delete(membership)
    _void_invitations(session, membership.project_id, membership.user_id)


def free_images(database: Database, user_id: int, *where: ColumnElement[bool]) -> None:
    """Those that wait for a former member, which may be all of a project's."""
    for column in Image.assignee_id, Image.leased_by_id:
        with database.read() as session:
            image_ids = session.scalars(select(Image.id).where(column == user_id, *where)).all()
        free = update(Image).where(column == user_id).values({column: None})
        write_in_batches(database, free, Image.id, image_ids)


def _void_invitations(session: Session, project_id: int, user_id: int) -> None:
    """A former admin must not come back through a link of their own."""
    session.execute(delete(Link).where(Link.project_id == project_id, Link.user_id == user_id))


def _not_a_member(user_id: int) -> HTTPException:
    return HTTPException(404, f"User {user_id} is not a member of this project. Send them an invitation.")
