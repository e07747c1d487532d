"""Fetch the rows of one table that match a set of keys, in one query."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from toolkit.database.sql import Queryable, Row, all_of, row_of
from toolkit.database.tables import Column, Kind
from toolkit.documents.read.packing import Columns, Selected, select_packed

# For a longer NOT IN the servers stop skipping the gaps, and would read all the rows of keys not asked for.
_MOST_GAPS = 1000

Fetch = Callable[[Queryable, Sequence[Selected], str, str], Columns]
Key = Any
"""A KeyValue, or a tuple of them where a join has several columns."""


def is_one_of(columns: Sequence[Column], keys: Collection[Row], sides: Sequence[str] = ()) -> str:
    """A condition on `columns`, or on other expressions (`sides`) that hold their values."""
    wanted = (row_of(map(Column.key_literal, columns, key, strict=True)) for key in keys)
    return columns[0].dialect.is_one_of(sides or [column.sql for column in columns], wanted)


def selected_key(column: Column) -> Selected:
    return Selected(column.as_key(column.sql), column.is_whole_number, column.nullable)


def look_up(
    connection: Queryable,
    table: str,
    columns: tuple[Column, ...],
    keys: Collection[Key],
    select: Sequence[Selected],
    where: str | None = None,
    order_by: Sequence[str] = (),
    fetch: Fetch = select_packed,
) -> tuple[Sequence[Key], Columns]:
    """`table` is SQL. Gives the key that each row answers, and the rows' columns. NULL matches nothing."""
    composite = len(columns) > 1
    wanted = [key for key in keys if key is not None and not (composite and None in key)]
    if not wanted:
        return (), [()] * len(select)
    ordering = f" ORDER BY {', '.join(order_by)}" if order_by else ""
    if not composite and columns[0].kind is Kind.INTEGER and isinstance(wanted[0], int):
        key = selected_key(columns[0])
        selected = list(select) if key in select else [*select, key]
        source = f"{table} WHERE {all_of([_is_among(columns[0], wanted), where])}"
        result = fetch(connection, selected, source, ordering)
        return result[selected.index(key)], result
    # Only the server knows whether 'us' equals 'US ' here, so it reports which key each row matched.
    listed = connection.dialect.listed_keys(columns, [key if composite else (key,) for key in wanted])
    matching = all_of(
        f"{column.sql} = {column.from_key(f'reindex_key{part}')}" for part, column in enumerate(columns)
    )
    source = f"{listed} JOIN {table} ON {all_of([matching, where])}"
    result = fetch(connection, [*select, Selected("reindex_number", True, False)], source, ordering)
    return [wanted[number - 1] for number in result[-1]], result


def _is_among(column: Column, keys: Collection[int]) -> str:
    """Keys that lie close together are asked for as a range, which costs the server half as much as a list."""
    first, last = min(keys), max(keys)
    if last - first + 1 - len(keys) > min(len(keys) // 3, _MOST_GAPS):
        return f"{column.sql} IN {row_of(map(str, keys))}"
    gaps = set(range(first, last + 1)).difference(keys)
    skipping = f"{column.sql} NOT IN {row_of(map(str, gaps))}" if gaps else None
    return all_of([f"{column.sql} >= {first}", f"{column.sql} <= {last}", skipping])
