"""What the collection of unused files goes by."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from twoclicks_core.tables.base import Base
from twoclicks_core.tables.jobs import PseudoLabel
from twoclicks_core.tables.projects import Image, UploadedFile


class Pairing(Base):
    """One row, of which the store has a copy. While the two agree, the store is this database's alone."""

    __tablename__ = "pairing"

    id: Mapped[str] = mapped_column(primary_key=True)
    since: Mapped[datetime]
    checks: Mapped[int]
    """It only grows, so a database that was put back to an earlier state has fewer than its store."""


class Chore(Base):
    """Upkeep that one worker does for all."""

    __tablename__ = "chores"

    name: Mapped[str] = mapped_column(primary_key=True)
    started_at: Mapped[datetime]
    due_at: Mapped[datetime]


# Whether any project uses a file.
Index("ix_images_file", Image.digest)
_IS_PAGE = Image.original_digest.is_not(None)
Index("ix_images_original_file", Image.original_digest, sqlite_where=_IS_PAGE, postgresql_where=_IS_PAGE)
# Without these, removing an image's row reads the whole of each table.
Index("ix_uploaded_files_image_id", UploadedFile.image_id)
Index("ix_pseudo_labels_image_id", PseudoLabel.image_id)
