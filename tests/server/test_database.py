from datetime import UTC, datetime, timedelta, timezone

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError

from tests.server.support import at_once
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Base, LabelClass, Project


@pytest.fixture
def database(tmp_path):
    database = Database(Settings(data=tmp_path / "100% new? folder").database_url)
    database.migrate()
    yield database
    database.close()


def test_the_migrations_make_exactly_the_tables(database):
    database.migrate()
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_ids_are_not_used_twice(database):
    with database.write() as session:
        session.add(Project(name="first"))
        session.execute(delete(Project))
        session.add(second := Project(name="second"))
    assert second.id == 2


def test_a_failed_write_leaves_nothing(database):
    with pytest.raises(IntegrityError), database.write() as session:
        session.add_all([Project(name="fine"), LabelClass(project_id=99, name="orphan", color="#000000")])
    with database.read() as session:
        assert session.scalar(select(Project)) is None


def test_writers_that_read_first_take_turns(database):
    with database.write() as session:
        session.add(Project(name="counter"))

    def count():
        for _ in range(5):
            with database.write() as session:
                session.get_one(Project, 1).live_revision_id += 1

    at_once(*[count] * 6)
    with database.read() as session:
        assert session.get_one(Project, 1).live_revision_id == 30


def test_times_come_back_in_utc(database):
    noon_in_tokyo = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=9)))
    with database.write() as session:
        session.add(Project(name="a", deleted_at=noon_in_tokyo))
    with database.read() as session:
        stored = session.get_one(Project, 1).deleted_at
    assert (stored, stored.tzinfo) == (noon_in_tokyo, UTC)
