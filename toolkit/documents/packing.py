"""Fetch a result as one long value.

PyMySQL spends microseconds of Python on every row and column, which is most of the cost of a build. Splitting
one string costs a tenth of that. Having the server write JSON instead would cost it what the client saves.
"""

import re
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from toolkit.database.sql import Queryable
from toolkit.database.tables import Column, Kind

_SEPARATOR = "\x1f"
# Random, so that no stored text equals them.
_NULL, _END = ("\x1e" + secrets.token_urlsafe(8) for _ in range(2))
_SORTED_ALIKE = (Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.DATETIME)
_SHORT_TEXT = 64

Columns = Sequence[Sequence[Any]]
"""A result as one sequence of values for each thing selected."""


class Selected(NamedTuple):
    """An expression that gives a whole number or text."""

    sql: str
    is_number: bool = False
    nullable: bool = True


def sorts_alike(column: Column) -> bool:
    """Whether both ways of selecting order by it in the same way. ORDER BY sees only the start of long text."""
    length = re.fullmatch(r"(?:var)?char\((\d+)\)", column.declared_type)
    return column.kind in _SORTED_ALIKE or (length is not None and int(length[1]) <= _SHORT_TEXT)


def select_plain(connection: Queryable, select: Sequence[Selected], source: str, ordering: str) -> Columns:
    rows = connection.rows(f"SELECT {', '.join(each.sql for each in select)} FROM {source}{ordering}")
    return list(zip(*rows, strict=True)) or [()] * len(select)


def select_packed(connection: Queryable, select: Sequence[Selected], source: str, ordering: str) -> Columns:
    """The same as select_plain, which takes over if a value holds the separator or the result was cut."""
    parts = ", ".join(map(_part, select))
    # With the marker at each row's end, stray separators cannot make up for a cut or a dropped value.
    row = f"CONCAT_WS('{_SEPARATOR}', {parts}, '{_END}')"
    ((count, packed),) = connection.rows(
        f"SELECT COUNT(*), GROUP_CONCAT({row}{ordering} SEPARATOR '{_SEPARATOR}') FROM {source}"
    )
    if not count:
        return [()] * len(select)
    values, width = (packed or "").split(_SEPARATOR), len(select) + 1
    if len(values) != count * width or values[width - 1 :: width].count(_END) != count:
        return select_plain(connection, select, source, ordering)
    return [_column(each, values[place::width]) for place, each in enumerate(select)]


def _part(selected: Selected) -> str:
    text = selected.sql if selected.is_number else f"CONVERT({selected.sql} USING utf8mb4)"
    return f"IFNULL({text}, '{_NULL}')" if selected.nullable else text


def _column(selected: Selected, values: list[str]) -> Sequence[Any]:
    if not (selected.nullable and _NULL in values):
        return list(map(int, values)) if selected.is_number else values
    if selected.is_number:
        return [None if value == _NULL else int(value) for value in values]
    return [None if value == _NULL else value for value in values]
