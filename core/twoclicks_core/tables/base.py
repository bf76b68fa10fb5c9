"""What the tables share."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import (
    JSON,
    DateTime,
    Dialect,
    MetaData,
    String,
    TypeDecorator,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from twoclicks_core.names import storable

Role = Literal["annotator", "reviewer", "admin"]
Scope = Literal["session", "full", "predict"]
LinkKind = Literal["setup", "invitation", "reset", "connect"]
ImageState = Literal["unlabelled", "started", "done", "skipped", "accepted", "returned"]
JobKind = Literal[
    "training",
    "pseudo_labels",
    "preview",
    "import",
    "export",
    "predictions",
    "archive",
    "restore",
    "model_upload",
    "onnx",
]
JobState = Literal["queued", "running", "done", "failed", "cancelled"]


def now() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """SQLite keeps no time zone, so every database stores plain UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Words(TypeDecorator[str]):
    """Any text can be stored, and every database gives back the same."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


BY_CODE_POINT = Words().with_variant(Words(collation="C"), "postgresql")
"""Text that sorts as in SQLite, whatever the language of the PostgreSQL server."""


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Words,
        datetime: UtcDateTime,
        dict[str, Any]: JSON,
        list[dict[str, Any]]: JSON,
        list[str]: JSON,
        **dict.fromkeys((Role, Scope, LinkKind, ImageState, JobKind, JobState), String),
    }


class Numbered(Base):
    __abstract__ = True
    __table_args__: Any = {"sqlite_autoincrement": True}  # noqa: RUF012

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
