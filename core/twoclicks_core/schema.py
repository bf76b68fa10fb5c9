"""Which release a database's tables are from, and bringing them up to date."""

from functools import cache
from importlib.resources import files
from typing import Literal

from sqlalchemy import Connection, inspect

from twoclicks_core.errors import InputError

SchemaAge = Literal["older", "current", "newer"]

_MIGRATIONS = files("twoclicks_migrations")


class NewerDataError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "The data is from a newer release of twoclicks, so it was left as it is. "
            "Upgrade twoclicks here, or restore a backup that this release made."
        )


@cache
def revisions() -> list[str]:
    """Those that this release knows, oldest first. A migration's file name starts with its revision."""
    names = (file.name for file in (_MIGRATIONS / "versions").iterdir())
    return sorted(name.partition("_")[0] for name in names if name[0].isdigit())


def stored_revision(connection: Connection) -> str | None:
    """None for a database with no tables yet."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def age_of(revision: str | None) -> SchemaAge:
    if revision == revisions()[-1]:
        return "current"
    return "older" if revision is None or revision in revisions() else "newer"


def upgrade(connection: Connection, revision: str = "head") -> None:
    """In the caller's transaction. Raises NewerDataError."""
    # Alembic is slow to import, and most starts never need it.
    from alembic import command
    from alembic.config import Config

    if age_of(stored_revision(connection)) == "newer":
        raise NewerDataError
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
