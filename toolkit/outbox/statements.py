"""Whole statements in SQLAlchemy Core, each compiled once, because compiling costs more than running most of them."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, ClauseElement, Column, ColumnElement, Table, bindparam

from toolkit.database.dialect import Dialect
from toolkit.database.sql import row_of


class Sql(str):
    """A value that is SQL already, and goes into its statement as it is."""


Value = int | str | datetime | Iterable[int | str] | None


class Statement:
    """Call it with a value for each `given` name, and hand the result to a session."""

    def __init__(self, core: ClauseElement | Callable[[Any], ClauseElement]) -> None:
        """A function is given the dialect's `core` module."""
        self._core = core
        self._compiled: dict[Dialect, tuple[str, dict[str, str]]] = {}

    def __call__(self, **values: Value) -> Bound:
        return Bound(self, values)

    def compiled(self, dialect: Dialect) -> tuple[str, dict[str, str]]:
        """Its template, and the values that are the same in every call."""
        if dialect not in self._compiled:
            own = dialect.module("core")
            compiled = own.compiled(
                dialect, self._core if isinstance(self._core, ClauseElement) else self._core(own)
            )
            constants = {
                name: _as_sql(dialect, parameter.value)
                for parameter, name in compiled.bind_names.items()
                if not parameter.required
            }
            self._compiled[dialect] = str(compiled).strip(), constants
        return self._compiled[dialect]


class Bound(NamedTuple):
    statement: Statement
    values: Mapping[str, Value]

    def text(self, dialect: Dialect) -> str:
        """Values are written in, and read the same under any settings, as `init --sql` needs."""
        template, constants = self.statement.compiled(dialect)
        return template % (constants | {name: _as_sql(dialect, value) for name, value in self.values.items()})


def upsert(
    table: Table,
    key: Mapping[str, Any],
    *,
    if_new: Mapping[str, Any] | None = None,
    gives_back: Column[Any] | None = None,
    **changes: Any,
) -> Statement:
    """Make these changes, if any, to the row with that primary key. Or add it, with them or with `if_new`."""
    return Statement(lambda own: own.upsert(table, {**key, **(if_new or changes)}, changes, gives_back))


def given(name: str) -> BindParameter[Any]:
    return bindparam(name)


def is_among(column: ColumnElement[Any], values: BindParameter[Any] | tuple[str, ...]) -> ColumnElement[bool]:
    """Core's own `in_` would have to be compiled again for each length of list."""
    listed = values if isinstance(values, BindParameter) else bindparam(None, values)
    return column.op("IN", precedence=5, is_comparison=True)(listed)


def _as_sql(dialect: Dialect, value: Value) -> str:
    if isinstance(value, Sql):
        return value
    if isinstance(value, datetime):
        return dialect.literal(str(value))
    if value is None or isinstance(value, int | str):
        return dialect.literal(value)
    # An empty list is no SQL, and NULL matches nothing just the same.
    return row_of(list(map(dialect.literal, value)) or ["NULL"])
