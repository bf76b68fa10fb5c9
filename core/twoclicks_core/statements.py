"""Statements for the busiest paths. SQLAlchemy writes the SQL once, and after that the driver runs it.

SQLAlchemy's own way takes ten times as long as SQLite does for one row, and a save has seven statements.
"""

from collections import namedtuple
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sqlalchemy import Connection, Dialect, Insert, Select, TextClause, Update
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import SQLCompiler

type PlainRow = Any
"""A named tuple of the columns that a statement gives."""
type _Query = Select[*tuple[Any, ...]] | Insert | Update | TextClause
type _Converter = Callable[[Any], Any]


class Statement:
    """An insert or update sets the columns that it is given, and applies no default made by Python."""

    def __init__(self, query: _Query) -> None:
        self._query = query
        self._forms: dict[tuple[str, ...], _Form] = {}

    def run(self, connection: Connection, **values: Any) -> list[PlainRow]:
        """Fails as `connection.execute` would."""
        dialect, driver = connection.dialect, connection.connection
        key = (dialect.name, *values)
        if key not in self._forms:
            self._forms[key] = _Form(self._query, dialect, values)
        form, driver_error = self._forms[key], dialect.loaded_dbapi.Error
        try:
            cursor = driver.cursor()
            cursor.execute(form.sql, form.parameters(values))
            return form.rows(cursor)
        except driver_error as error:
            if dialect.is_disconnect(error, driver, None):
                connection.invalidate()
            raise DBAPIError.instance(form.sql, None, error, driver_error, dialect=dialect) from error


class _Form:
    """A statement as one driver takes it, for one set of parameters."""

    def __init__(self, query: _Query, dialect: Dialect, given: Collection[str]) -> None:
        compiled = query.compile(dialect=dialect, column_keys=list(given))
        assert isinstance(compiled, SQLCompiler)
        self.sql, self._order, self._dialect = compiled.string, compiled.positiontup, dialect
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        self._to_driver = _present(
            {name: bind.type.dialect_impl(dialect).bind_processor(dialect) for name, bind in binds.items()}
        )
        columns = {} if isinstance(query, TextClause) else dict(query.exported_columns.items())
        self._types = [column.type.dialect_impl(dialect) for column in columns.values()]
        self._tuple: Any = namedtuple("PlainRow", columns)  # type: ignore[misc, arg-type]
        self._from_driver: list[tuple[int, _Converter]] | None = None

    def parameters(self, given: dict[str, Any]) -> Any:
        values = self._constants | given
        for name, convert in self._to_driver:
            values[name] = convert(values[name])
        return values if self._order is None else [values[name] for name in self._order]

    def rows(self, cursor: DBAPICursor) -> list[PlainRow]:
        if not self._types:
            return []
        if self._from_driver is None:
            columns = enumerate(zip(self._types, cursor.description, strict=True))
            self._from_driver = _present(
                {place: kind.result_processor(self._dialect, about[1]) for place, (kind, about) in columns}
            )
        rows = [list(row) for row in cursor.fetchall()]
        for place, convert in self._from_driver:
            for row in rows:
                row[place] = convert(row[place])
        return [self._tuple._make(row) for row in rows]


def _present[Key](converters: Mapping[Key, _Converter | None]) -> list[tuple[Key, _Converter]]:
    return [(key, convert) for key, convert in converters.items() if convert]
