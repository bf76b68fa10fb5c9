"""A lease keeps an image out of other people's queues. It never stops a save: revisions guard those."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, or_

from twoclicks_core.statements import PlainRow
from twoclicks_core.tables import Image, now

LEASE_LIFE = timedelta(minutes=10)


def lease_holder(image: Image) -> int | None:
    return image.leased_by_id if image.leased_until and image.leased_until > now() else None


def free_for(user_id: int) -> ColumnElement[bool]:
    return or_(Image.leased_by_id.is_(None), Image.leased_by_id == user_id, Image.leased_until <= now())


def take_lease(image: Image, user_id: int) -> None:
    """Does nothing while another person holds it."""
    if lease_holder(image) in (None, user_id):
        image.leased_by_id, image.leased_until = user_id, now() + LEASE_LIFE


def renewal(image: Image | PlainRow, user_id: int) -> datetime | None:
    """The image's `leased_until`, once this user has shown that they are still at work."""
    return now() + LEASE_LIFE if image.leased_by_id == user_id else image.leased_until


def release_lease(image: Image, user_id: int) -> None:
    if image.leased_by_id == user_id:
        image.leased_by_id = image.leased_until = None
