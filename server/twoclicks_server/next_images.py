"""Which images a person should label next."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Select, case, or_, select
from sqlalchemy.orm import Session

from twoclicks_core.selection import in_project
from twoclicks_core.tables import QUEUED, Image, Membership, now
from twoclicks_server.image_orders import Order, sorted_by, stretches
from twoclicks_server.leases import free_for


def lock_next(
    session: Session, project_id: int, user_id: int, order: Order, count: int, exclude: Sequence[int]
) -> list[Image]:
    """It passes over rows that another writer holds, so it never waits."""
    images: list[Image] = []
    for query in _queries(project_id, user_id, order):
        query = query.where(free_for(user_id), Image.id.not_in([*exclude, *(image.id for image in images)]))
        images += session.scalars(
            query.limit(count - len(images)).with_for_update(of=Image, key_share=True, skip_locked=True)
        )
        if len(images) == count:
            break
    return images


def _queries(project_id: int, user_id: int, order: Order) -> Iterator[Select[Image]]:
    """The most urgent first. Each reads an index of its own, where one query would sort the whole project."""
    parts = stretches(Image.project_id == project_id, order)
    # There are few of these, so they are sorted and not read in order.
    few = select(Image).order_by(*sorted_by(order))
    yield few.where(in_project(project_id), _returned_to(project_id, user_id))
    yield from (part.only(QUEUED & (Image.assignee_id == user_id)).select(Image) for part in parts)
    # Images already leased to the caller come before new ones, so that asking again does not hoard them.
    unassigned = QUEUED & Image.assignee_id.is_(None)
    held = (Image.leased_by_id == user_id) & (Image.leased_until > now())
    yield few.where(Image.project_id == project_id, unassigned, held)
    yield from (part.only(unassigned).select(Image) for part in parts)


def _returned_to(project_id: int, user_id: int) -> ColumnElement[bool]:
    """A returned image waits for its assignee, or else for its labeller while they are a member."""
    members = select(Membership.user_id).where(Membership.project_id == project_id)
    waits_for = case(
        (Image.assignee_id.is_not(None), Image.assignee_id),
        (Image.labelled_by_id.in_(members), Image.labelled_by_id),
    )
    return (Image.state == "returned") & or_(waits_for.is_(None), waits_for == user_id)
