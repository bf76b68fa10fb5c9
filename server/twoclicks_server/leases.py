"""A lease keeps an image out of other people's queues. It never stops a save: revisions guard those."""

from datetime import timedelta

from sqlalchemy import ColumnElement, or_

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


def renew_lease(image: Image, user_id: int) -> None:
    if image.leased_by_id == user_id:
        take_lease(image, user_id)


def release_lease(image: Image, user_id: int) -> None:
    if image.leased_by_id == user_id:
        image.leased_by_id = image.leased_until = None
