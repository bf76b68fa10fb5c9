"""The workers that have reported in."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from twoclicks_core.tables.base import Base, now


class Worker(Base):
    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    queues: Mapped[list[str]] = mapped_column(default=list)
    device: Mapped[str] = mapped_column(default="")
    note: Mapped[str | None]
    problem: Mapped[str | None]
    rate: Mapped[float | None]
    """Images prepared a second."""
    seen_at: Mapped[datetime] = mapped_column(default=now)
