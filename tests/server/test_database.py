from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import JSON, MetaData, delete, func, inspect, select, text
from sqlalchemy.exc import DBAPIError, IntegrityError, OperationalError

from tests.server.support import at_once
from twoclicks_core import schema
from twoclicks_core.database import Database
from twoclicks_core.engines import IDLE_SECONDS
from twoclicks_core.errors import UserError
from twoclicks_core.statements import Statement
from twoclicks_core.tables import Base, Image, LabelClass, Model, Project


@pytest.fixture
def database(fresh_site):
    return fresh_site.database


@pytest.fixture
def empty(installation, tmp_path):
    """A database with no tables yet."""
    with closing(Database(installation.settings(tmp_path / "100% new? folder").database_url)) as database:
        yield database


def test_servers_that_start_at_once_make_exactly_the_tables(empty):
    assert empty.schema_age() == "older"
    with closing(Database(empty.engine.url.render_as_string(hide_password=False))) as other:
        at_once(empty.migrate, other.migrate)
    assert empty.schema_age() == "current"
    with empty.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_data_from_a_newer_release_is_refused_untouched(empty):
    with empty.engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    assert empty.schema_age() == "newer"
    with pytest.raises(UserError, match="newer release"):
        empty.migrate()
    assert inspect(empty.engine).get_table_names() == ["alembic_version"]


@pytest.mark.parametrize("url", ["mysql://me:hush@localhost/a", "postgres://me:hush", "hush"])
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(UserError, match="TWOCLICKS_DATABASE_URL") as refusal:
        Database(url)
    assert "hush" not in str(refusal.value)


def test_a_frozen_writer_loses_its_turn_but_a_reader_and_a_restore_may_pause(team):
    url = team.environment()["TWOCLICKS_DATABASE_URL"].replace("postgresql:", "postgres:")
    limit = text("SHOW idle_in_transaction_session_timeout")
    with closing(Database(url)) as database:
        for transaction in database.read(), database.write(patient=True):
            with transaction as session:
                assert session.scalar(limit) == "0"
        with pytest.raises(DBAPIError), database.write() as frozen:  # noqa: PT012
            assert frozen.scalar(limit) == f"{IDLE_SECONDS}s"
            frozen.execute(text("SET idle_in_transaction_session_timeout = 50"))
            with database.write() as other:
                assert other.scalar(select(1)) == 1


def test_connections_that_a_restart_ended_are_replaced(team):
    with closing(Database(team.environment()["TWOCLICKS_DATABASE_URL"])) as database:
        with pytest.raises(OperationalError), database.write_quickly() as connection:
            Statement(select(func.pg_terminate_backend(func.pg_backend_pid()).label("ended"))).run(connection)
        [idle] = database.first(select(func.pg_backend_pid()))
        team.postgresql.execute(f"SELECT pg_terminate_backend({idle}), pg_sleep(0.2)")
        assert database.first(select(func.pg_backend_pid())) != (idle,)


def test_errors_hold_no_values(database):
    with pytest.raises(IntegrityError) as failure, database.write() as session:
        session.add(LabelClass(project_id=99, name="private", color="#000000"))
    assert "private" not in str(failure.value)


def test_a_database_of_the_first_version_opens_whole(empty):
    database, day = empty, datetime(2030, 1, 1)
    fillers = {int: 1, float: 0.5, bool: True, str: "text", datetime: day}
    with database.engine.begin() as connection:
        schema.upgrade(connection, "0001")
        old = MetaData()
        old.reflect(connection, only=lambda name, _: name != "alembic_version")
        for table in old.sorted_tables:
            row = {c.name: [] if isinstance(c.type, JSON) else fillers[c.type.python_type] for c in table.c}
            connection.execute(table.insert().values(row))
        before = {table: connection.execute(table.select()).one() for table in old.sorted_tables}
    database.migrate()
    with database.read() as session:
        assert {table: session.execute(table.select()).one() for table in before} == before
        assert (session.get_one(Model, 1).detector, session.get_one(Image, 1).boundary_count) == (None, 0)
        assert (session.get_one(Image, 1).search_key, session.get_one(Image, 1).class_bits) == ("text", 2)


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
