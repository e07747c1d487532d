"""Fetch a result as one long value.

A driver such as PyMySQL spends microseconds of Python on every row and column, which is most of the cost of a
build. Splitting one string costs a tenth of that. Having the server write JSON instead would cost it what the client
saves.
"""

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from toolkit.database.dialect import Dialect
from toolkit.database.sql import Queryable, Row
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from toolkit.database.session import Session

_SEPARATOR = "\x1f"
# Random, so that no stored text equals them.
_NULL, _END = ("\x1e" + secrets.token_urlsafe(8) for _ in range(2))
_BYTES_A_VALUE = 8

Columns = Sequence[Sequence[Any]]
"""A result as one sequence of values for each thing selected."""


class Selected(NamedTuple):
    """An expression that gives a whole number or text."""

    sql: str
    is_number: bool = False
    nullable: bool = True


class TooLarge(ToolkitError):
    def __init__(self, size: int) -> None:
        super().__init__(f"it reads {size:,} bytes from one table, far over search.max_document_bytes")
        self.size = size


class BoundedReader(NamedTuple):
    """A connection on which no selection fetches more than `most_bytes`. It raises TooLarge instead."""

    session: Session
    most_bytes: int

    @property
    def dialect(self) -> Dialect:
        return self.session.dialect

    def rows(self, sql: str) -> Sequence[Row]:
        return self.session.rows(sql)


def select_plain(connection: Queryable, select: Sequence[Selected], source: str, ordering: str) -> Columns:
    if isinstance(connection, BoundedReader):
        lengths = (f"COALESCE(OCTET_LENGTH({each.sql}), 0)" for each in select if not each.is_number)
        row_size = " + ".join([str(_BYTES_A_VALUE * len(select)), *lengths])
        ((size,),) = connection.rows(f"SELECT COALESCE(SUM({row_size}), 0) FROM {source}")
        if size > connection.most_bytes:
            raise TooLarge(int(size))
    rows = connection.rows(f"SELECT {', '.join(each.sql for each in select)} FROM {source}{ordering}")
    return _as_columns(rows, len(select))


def select_packed(connection: Queryable, select: Sequence[Selected], source: str, ordering: str) -> Columns:
    """The same as select_plain, which takes over if a value holds the separator or the result was cut.

    The server cuts a long one, which bounds what this fetches.
    """
    parts = [_part(connection.dialect, each) for each in select]
    # With the marker at each row's end, stray separators cannot make up for a cut or a dropped value.
    packing = connection.dialect.packed([*parts, f"'{_END}'"], _SEPARATOR, ordering)
    ((count, packed),) = connection.rows(f"SELECT COUNT(*), {packing} FROM {source}")
    if not count:
        return [()] * len(select)
    values, width = (packed or "").split(_SEPARATOR), len(select) + 1
    if len(values) != count * width or values[width - 1 :: width].count(_END) != count:
        return select_plain(connection, select, source, ordering)
    return [_column(each, values[place::width]) for place, each in enumerate(select)]


def _as_columns(rows: Sequence[Row], width: int) -> Columns:
    return list(zip(*rows, strict=True)) or [()] * width


def _part(dialect: Dialect, selected: Selected) -> str:
    text = dialect.packed_part(selected.sql, is_number=selected.is_number)
    return f"COALESCE({text}, '{_NULL}')" if selected.nullable else text


def _column(selected: Selected, values: list[str]) -> Sequence[Any]:
    if not (selected.nullable and _NULL in values):
        return list(map(int, values)) if selected.is_number else values
    if selected.is_number:
        return [None if value == _NULL else int(value) for value in values]
    return [None if value == _NULL else value for value in values]


def select_grouped(connection: Queryable, select: Sequence[Selected], source: str, ordering: str) -> Columns:
    """Aggregates, for each value of the last thing selected. The rows themselves never travel."""
    named = [each._replace(sql=f"reindex_value{place}") for place, each in enumerate(select)]
    values = ", ".join(f"{each.sql} AS {name.sql}" for each, name in zip(select, named, strict=True))
    grouped = f"SELECT {values} FROM {source} GROUP BY {len(select)}"
    if all(each.is_number for each in select):
        return select_packed(connection, named, f"({grouped}) AS reindex_grouped", "")
    return _as_columns(connection.rows(grouped), len(select))
