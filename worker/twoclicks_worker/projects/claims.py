"""Shares out the images that wait to be prepared, so that each goes to one worker."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from cachetools import TTLCache
from sqlalchemy import ColumnElement, Select, or_, select, update
from sqlalchemy.orm import Session

from twoclicks_core.backlog import backlog
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Image, Project, now
from twoclicks_core.tables.workers import UNPREPARED
from twoclicks_core.workers import SILENCE

WANTED_FOR = timedelta(minutes=2)
MOST_WANTED = 64
RECOUNT_SECONDS = 30


def wanted_images(session: Session) -> list[Image]:
    """Those that people have open or will open next, the latest first."""
    # The limit comes first, so that the database goes by the index of this column and no other.
    recent = select(Image.id).where(Image.wanted_at > now() - WANTED_FOR).order_by(Image.wanted_at.desc())
    images = select(Image).join(Project).where(Image.id.in_(recent.limit(MOST_WANTED)))
    present = images.where(Image.deleted_at.is_(None), Project.deleted_at.is_(None))
    return list(session.scalars(present.order_by(Image.wanted_at.desc())))


def has_unprepared(session: Session, project_id: int, *, labelled: bool) -> bool:
    return session.scalar(_waiting(project_id, labelled).limit(1)) is not None


class Claims:
    """One worker's. A claim lapses unless it is renewed, so a dead worker's image goes to another."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._rooms: TTLCache[int, bool] = TTLCache(1024, RECOUNT_SECONDS)
        self._held: int | None = None

    def take(self, image: Image) -> Image | None:
        """The image as it is now, unless it is prepared or another worker has it."""
        if image.prepared or (image.preparing_until and image.preparing_until > now()):
            return None
        return self._take(select(Image.id).where(Image.id == image.id, UNPREPARED))

    def take_next(self) -> Image | None:
        """Labelled images first, then by name. Projects get equal turns, so none waits for a larger one."""
        for labelled in True, False:
            with self._database.read() as session:
                first = _waiting(Project.id, labelled).where(_unclaimed()).limit(1).scalar_subquery()
                query = select(Project.id).where(Project.deleted_at.is_(None), first.is_not(None))
                projects = [
                    one for one in session.scalars(query).all() if labelled or self._has_room(session, one)
                ]
            for project_id in random.sample(projects, len(projects)):
                if image := self._take(_waiting(project_id, labelled)):
                    return image
        return None

    @contextmanager
    def holding(self, image: Image) -> Iterator[None]:
        """If the block fails, the image waits until its claim lapses, and others go first."""
        self._held = image.id
        try:
            yield
        finally:
            self._held = None

    def renew(self) -> None:
        """Call it from another thread, more often than `SILENCE`."""
        if (image_id := self._held) is not None:
            with self._database.write(shared=True) as session:
                held = update(Image).where(Image.id == image_id, Image.preparing_until.is_not(None))
                session.execute(held.values(preparing_until=now() + SILENCE))

    def finish(self, image: Image, error: str | None) -> None:
        """An image that was saved meanwhile waits to be prepared again."""
        this = update(Image).where(Image.id == image.id)
        with self._database.write(shared=True) as session:
            session.execute(this.values(preparing_until=None))
            unchanged = this.where(Image.revision == image.revision, Image.digest == image.digest)
            session.execute(unchanged.values(prepared=True, prepare_error=error))

    def _has_room(self, session: Session, project_id: int) -> bool:
        """For another unlabelled image's features."""
        if (has_room := self._rooms.get(project_id)) is None:
            left = backlog(session, project_id, self._settings)
            has_room = self._rooms[project_id] = left.beyond_cache < left.unlabelled
        return has_room

    def _take(self, candidates: Select[int]) -> Image | None:
        first = candidates.where(_unclaimed()).limit(1).with_for_update(key_share=True, skip_locked=True)
        with self._database.write(shared=True) as session:
            if (image_id := session.scalar(first)) is None:
                return None
            image = session.get_one(Image, image_id)
            image.preparing_until = now() + SILENCE
            return image


def _waiting(project_id: object, labelled: bool) -> Select[int]:
    """As `ix_images_unprepared` has them."""
    query = select(Image.id).where(UNPREPARED, Image.project_id == project_id, Image.labelled == labelled)
    return query.order_by(Image.sort_key)


def _unclaimed() -> ColumnElement[bool]:
    return or_(Image.preparing_until.is_(None), Image.preparing_until < now())
