"""Fetch the rows of one table that match a set of keys, in one query."""

from collections.abc import Collection, Sequence
from typing import Any

from toolkit.database.sql import Queryable, Row, all_of, row_of
from toolkit.database.tables import Column, Kind, Table

Key = Any
"""A KeyValue, or a tuple of them where a join has several columns."""


def is_one_of(columns: Sequence[Column], keys: Collection[Row], sides: Sequence[str] = ()) -> str:
    """A condition on `columns`, or on other expressions (`sides`) that hold their values."""
    wanted = (row_of(map(Column.key_literal, columns, key)) for key in keys)
    return f"{row_of(sides or [column.sql for column in columns])} IN {row_of(wanted)}"


def look_up(
    connection: Queryable,
    table: Table,
    columns: tuple[Column, ...],
    keys: Collection[Key],
    select: Sequence[str],
    where: str | None = None,
    order_by: Sequence[str] = (),
) -> tuple[list[Key], Sequence[Row]]:
    """The rows, and in a parallel list the key that each one answers. NULL matches nothing."""
    composite = len(columns) > 1
    wanted = [key for key in keys if (None not in key if composite else key is not None)]
    if not wanted:
        return [], []
    ordering = f" ORDER BY {', '.join(order_by)}" if order_by else ""
    if not composite and columns[0].kind is Kind.INTEGER and isinstance(wanted[0], int):
        selected = list(select) if columns[0].sql in select else [*select, columns[0].sql]
        matching = f"{columns[0].sql} IN {row_of(map(str, wanted))}"
        rows = connection.rows(
            f"SELECT {', '.join(selected)} FROM {table.sql} WHERE {all_of([matching, where])}{ordering}"
        )
        position = selected.index(columns[0].sql)
        return [row[position] for row in rows], rows
    # Only the server knows whether 'us' equals 'US ' here, so it reports which key each row matched.
    numbered = " UNION ALL ".join(
        f"SELECT {number} AS reindex_number, "
        + ", ".join(
            f"{column.key_literal(value)} AS reindex_key{part}"
            for part, (column, value) in enumerate(zip(columns, key if composite else (key,), strict=True))
        )
        for number, key in enumerate(wanted)
    )
    matching = all_of(f"{column.sql} = reindex_key{part}" for part, column in enumerate(columns))
    rows = connection.rows(
        f"SELECT {', '.join([*select, 'reindex_number'])} FROM ({numbered}) AS reindex_wanted "
        f"JOIN {table.sql} ON {all_of([matching, where])}{ordering}"
    )
    return [wanted[row[-1]] for row in rows], rows
