"""Copies rows from one database to another, of either kind, a few at a time."""

import json
import math
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlalchemy import JSON, Connection, Table, Text, cast, column, func, select, table, text

from twoclicks_core.database import Database
from twoclicks_core.names import storable
from twoclicks_core.tables import Base

Report = Callable[[str, float, float], None]
"""Given a phase, how much of it is done, and its total."""

_OF_THE_RUNNING_SERVICE = {"workers", "sign_in_tries", "pairing"}
_IN_PASSING = {"chores", "job_parts", "job_helpers", "webhook_deliveries", "links"}
REPLACED = [one for one in Base.metadata.sorted_tables if one.name not in _OF_THE_RUNNING_SERVICE]
"""The tables that a restore empties. Each comes after those that it refers to."""
KEPT = [one for one in REPLACED if one.name not in _IN_PASSING]
"""The tables that a backup holds. A link that works once must not come back to work again."""

_ROWS_AT_ONCE = 200
_SQLITE_COUNTERS = table("sqlite_sequence", column("name"), column("seq"))


def open_snapshot(path: Path) -> closing[Database]:
    """An SQLite file, made if need be, with today's tables."""
    database = Database(f"sqlite:///{quote(str(path))}", scratch=True)
    try:
        database.migrate()
    except BaseException:
        database.close()
        raise
    return closing(database)


def copy_rows(source: Connection, target: Connection, report: Report) -> None:
    """Into empty tables. No id that either database has given is given again."""
    done, total = 0, sum(source.scalar(select(func.count()).select_from(one)) or 0 for one in KEPT)
    for kept in KEPT:
        # JSON travels as text, which is quicker, and keeps its null apart from SQL's.
        documents = {one.name for one in kept.c if isinstance(one.type, JSON)}
        query = select(*(cast(one, Text).label(one.name) if one.name in documents else one for one in kept.c))
        # A class comes after the one that it names: objects, then parts, then merged classes.
        inward = [one.is_not(None) for one in kept.c for key in one.foreign_keys if key.column.table is kept]
        query = query.order_by(*inward, *kept.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
        columns = (column(one.name, None if one.name in documents else one.type) for one in kept.c)
        insert = table(kept.name, *columns).insert()
        for rows in source.execute(query).mappings().partitions():
            fit = [{name: _storable(row[name], name in documents) for name in row} for row in rows]
            target.execute(insert, fit)
            report("Copying the tables", done := done + len(rows), total)
        if kept.kwargs.get("sqlite_autoincrement"):
            _count_from(target, kept, max(_last_id(source, kept), _last_id(target, kept)))


def _storable(value: Any, is_json: bool) -> Any:
    """Each database takes some values that the other refuses."""
    if isinstance(value, float):
        return 0.0 if math.isnan(value) else value
    if not isinstance(value, str):
        return value
    if is_json and ("NaN" in value or "Infinity" in value):
        return json.dumps(json.loads(value, parse_constant=lambda _: None))
    return storable(value) if "\0" in value else value


def _last_id(connection: Connection, numbered: Table) -> int:
    if connection.dialect.name == "sqlite":
        counter = select(_SQLITE_COUNTERS.c.seq).where(_SQLITE_COUNTERS.c.name == numbered.name)
    else:
        counter = select(func.pg_sequence_last_value(_sequence(numbered)))
    return max(connection.scalar(query) or 0 for query in (counter, select(func.max(numbered.c.id))))


def _count_from(connection: Connection, numbered: Table, last_id: int) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(_SQLITE_COUNTERS.delete().where(_SQLITE_COUNTERS.c.name == numbered.name))
        connection.execute(_SQLITE_COUNTERS.insert().values(name=numbered.name, seq=last_id))
    elif last_id:
        connection.execute(select(func.setval(_sequence(numbered), last_id)))


def _sequence(numbered: Table) -> Any:
    return text(f"pg_get_serial_sequence('{numbered.name}', 'id')::regclass")
