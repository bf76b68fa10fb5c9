"""The workers that have reported in, and the indexes by which they find images to prepare."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from twoclicks_core.tables.base import Base, now
from twoclicks_core.tables.projects import Image


class Worker(Base):
    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    queues: Mapped[list[str]] = mapped_column(default=list)
    device: Mapped[str] = mapped_column(default="")
    processor: Mapped[str] = mapped_column(default="", server_default="")
    """The same for workers that compete for one machine's cores, or for one card."""
    folder: Mapped[str] = mapped_column(default="", server_default="")
    """The same for workers that share a data folder."""
    note: Mapped[str | None]
    problem: Mapped[str | None]
    rate: Mapped[float | None]
    """Images prepared a second."""
    seen_at: Mapped[datetime] = mapped_column(default=now)


UNPREPARED = ~Image.prepared & Image.deleted_at.is_(None)
_WANTED = Image.wanted_at.is_not(None)

Index("ix_images_wanted", Image.wanted_at, sqlite_where=_WANTED, postgresql_where=_WANTED)
Index(
    "ix_images_unprepared",
    Image.project_id,
    Image.labelled,
    Image.sort_key,
    sqlite_where=UNPREPARED,
    postgresql_where=UNPREPARED,
)
