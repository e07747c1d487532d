"""Whole statements in SQLAlchemy Core, each compiled once, because compiling costs more than running most of them."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import BindParameter, ClauseElement, ColumnElement, Table, bindparam, func, literal_column
from sqlalchemy.dialects.mysql import insert
from sqlalchemy.dialects.mysql.pymysql import MySQLDialect_pymysql

from toolkit.database.sql import literal, row_of

_DIALECT = MySQLDialect_pymysql(paramstyle="pyformat")


class Sql(str):
    """A value that is SQL already, and goes into its statement as it is."""


Value = int | str | datetime | Iterable[int | str] | None


class Statement:
    """Call it with a value for each `given` name, to get its text.

    Values are written in by `literal`, and so read the same under any sql_mode, as `init --sql` needs.
    """

    def __init__(self, core: ClauseElement) -> None:
        self._core = core

    def __call__(self, **values: Value) -> str:
        template, constants = self._compiled
        return template % (constants | {name: _as_sql(value) for name, value in values.items()})

    @cached_property
    def _compiled(self) -> tuple[str, dict[str, str]]:
        compiled: Any = self._core.compile(dialect=_DIALECT)
        constants = {
            name: _as_sql(parameter.value)
            for parameter, name in compiled.bind_names.items()
            if not parameter.required
        }
        return str(compiled).strip(), constants


def upsert(
    table: Table, key: Mapping[str, Any], *, if_new: Mapping[str, Any] | None = None, **changes: Any
) -> Statement:
    """Make these changes to the row with that primary key, or add it with them, or with the values `if_new`."""
    return Statement(insert(table).values(**key, **(if_new or changes)).on_duplicate_key_update(changes))


def given(name: str) -> BindParameter[Any]:
    return bindparam(name)


def is_among(column: ColumnElement[Any], values: BindParameter[Any] | tuple[str, ...]) -> ColumnElement[bool]:
    """Core's own `in_` would have to be compiled again for each length of list."""
    listed = values if isinstance(values, BindParameter) else bindparam(None, values)
    return column.op("IN", precedence=5, is_comparison=True)(listed)


def seconds_after(moment: ColumnElement[Any], seconds: ColumnElement[Any] | int) -> ColumnElement[Any]:
    return func.timestampadd(literal_column("SECOND"), seconds, moment)


def seconds_between(earlier: ColumnElement[Any], later: ColumnElement[Any]) -> ColumnElement[Any]:
    return func.timestampdiff(literal_column("SECOND"), earlier, later)


def microseconds_since(moment: ColumnElement[Any] | str) -> ColumnElement[Any]:
    return func.timestampdiff(literal_column("MICROSECOND"), moment, func.utc_timestamp(6))


def unix_time() -> ColumnElement[int]:
    return func.unix_timestamp()


def ddl_text(definition: ClauseElement) -> str:
    return str(definition.compile(dialect=_DIALECT)).strip()


def _as_sql(value: Value) -> str:
    if isinstance(value, Sql):
        return value
    if isinstance(value, datetime):
        return literal(str(value))
    if value is None or isinstance(value, int | str):
        return literal(value)
    # An empty list is no SQL, and NULL matches nothing just the same.
    return row_of(list(map(literal, value)) or ["NULL"])
