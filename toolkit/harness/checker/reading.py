"""Whole tables joined and ordered by the server: one query for each part, whatever the documents."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolkit.harness.checker.schema import Table
from toolkit.harness.checker.shape import Part, joined, kept_rows
from toolkit.harness.checker.values import INTEGER_TYPES, id_text
from toolkit.harness.sql import Connection, query, quoted

Spelling = tuple[bytes | str | None, ...]
"""The exact bytes of a row's join columns. Whether two spellings are equal is left to the server."""


@dataclass
class Record:
    values: dict[str, Any]
    """As a document shows them, by output name."""
    spellings: dict[str, bytes | str | None] = field(default_factory=dict)
    passes_where: bool = True
    applying: dict[str, bool] = field(default_factory=dict)
    """For each relation that has a `when`, whether this row passes it."""

    def spelling(self, names: Iterable[str]) -> Spelling:
        return tuple(self.spellings[name] for name in names)


class _Fields:
    """A part's fields: the SQL to select, and the way to show what it gives."""

    def __init__(self, connection: Connection, part: Part) -> None:
        self._columns, self._declared, self._flavour = {}, dict(part.types), part.table.flavour
        for name, sql in part.fields.items():
            behind = part.column_behind(name)
            self._columns[name] = (
                part.table.columns[behind]
                if behind
                else self._flavour.column_for(connection, part.table, sql)
            )
            if not behind and self._columns[name].type in ("point", "geometry"):
                self._declared[name] = "geo_point"
        self.select = [
            self._flavour.selected(self._columns[name], f"({sql})", self._declared.get(name))
            for name, sql in part.fields.items()
        ]

    def take(self, row: Iterator[Any]) -> dict[str, Any]:
        return {
            name: self._flavour.shown(column, next(row), self._declared.get(name))
            for name, column in self._columns.items()
        }


class _Source:
    """A part's table under an alias, and the way to read a Record back from a result row."""

    def __init__(
        self, connection: Connection, part: Part, alias: str, *, filtered: bool = True, numbered: bool = False
    ) -> None:
        table, used = part.table, part.columns_used
        self._fields, self._keys, self._whens = _Fields(connection, part), part.outward_columns, part.whens
        results = [
            *self._fields.select,
            *(_exact(table, quoted(name)) for name in self._keys),
            *(f"({condition}) IS TRUE" for condition in (*self._whens.values(), part.config.where or "TRUE")),
        ]
        self.select = [f"{alias}.checker_result{number}" for number in range(len(results))]
        # A document has NULL below every value, whichever way its database would sort it.
        self.order = [
            f"{alias}.{quoted(name)}{test} {direction}"
            for name, direction in part.order_by
            for test in (" IS NOT NULL", "")
        ]
        self.tie_break = [f"{alias}.{quoted(name)}" for name in table.primary_key] or [
            _exact(table, f"{alias}.{quoted(name)}") for name in used
        ]
        columns = [*map(quoted, used), *(["ROW_NUMBER() OVER () AS checker_row"] if numbered else [])]
        columns += [f"{sql} AS checker_result{number}" for number, sql in enumerate(results)]
        condition = part.config.where if filtered and part.config.where else "TRUE"
        self.sql = f"(SELECT {', '.join(columns)} FROM {table.sql} WHERE {condition}) AS {alias}"

    def take(self, row: Iterator[Any]) -> Record:
        """Consumes this source's share of an iterator."""
        values, spellings = self._fields.take(row), dict(zip(self._keys, row, strict=False))
        applying = {name: bool(next(row)) for name in self._whens}
        return Record(values, spellings, bool(next(row)), applying)


def read_roots(connection: Connection, root: Part) -> dict[int | str, Record]:
    """By id."""
    source, key = _Source(connection, root, "item"), [root.table.columns[name] for name in root.key]
    parts = [f"item.{quoted(column.name)}" for column in key]
    as_is = (*INTEGER_TYPES, "binary", "varbinary")
    parts = [
        sql if column.type in as_is else root.table.flavour.key_text(column, sql)
        for column, sql in zip(key, parts, strict=True)
    ]
    records = {}
    for row in query(connection, f"SELECT {', '.join([*parts, *source.select])} FROM {source.sql}"):
        values = row[: len(key)]
        is_number = len(key) == 1 and isinstance(values[0], int)
        records[values[0] if is_number else id_text(values)] = source.take(iter(row[len(key) :]))
    return records


def read_related(connection: Connection, above: Table, part: Part) -> dict[Spelling, list[Record]]:
    item = _Source(connection, part, "item")
    return _read_joined(connection, above, part.on, part, item, item.order)


def read_parents(connection: Connection, part: Part) -> dict[Spelling, list[Record]]:
    return _read_joined(
        connection, part.table, part.upward, part, _Source(connection, part, "item", filtered=False), []
    )


def read_totals(connection: Connection, above: Table, part: Part) -> dict[Spelling | None, Record]:
    """For a part whose fields are aggregates. None stands for a row above that has no rows here."""
    counted = part.target or part
    fields, table = _Fields(connection, counted), counted.table
    exact = {
        f"checker_{number}": _exact(above, f"above.{quoted(name)}") for number, name in enumerate(part.on)
    }
    # Only the counted table's columns are in sight of the aggregates, under that table's own name.
    select = [*(f"{sql} AS {alias}" for alias, sql in exact.items()), "item.*"]
    joins = f"JOIN {kept_rows(part)} AS item ON {joined(part.table, part.on, 'above', 'item')}"
    if part.target:
        joins = (
            f"JOIN {kept_rows(part)} AS link ON {joined(part.table, part.on, 'above', 'link')} "
            f"JOIN {kept_rows(counted)} AS item ON {joined(counted.table, counted.on, 'link', 'item')}"
        )
    rows = f"(SELECT {', '.join(select)} FROM {_distinct_spellings(above, part.on)} {joins}) AS {table.alias}"
    grouped = query(
        connection, f"SELECT {', '.join([*exact, *fields.select])} FROM {rows} GROUP BY {', '.join(exact)}"
    )
    (of_none,) = query(connection, f"SELECT {', '.join(fields.select)} FROM {table.sql} WHERE FALSE")
    totals: dict[Spelling | None, Record] = {None: Record(fields.take(iter(of_none)))}
    return totals | {row[: len(exact)]: Record(fields.take(iter(row[len(exact) :]))) for row in grouped}


def read_linked(
    connection: Connection, above: Table, junction: Part, target: Part
) -> dict[Spelling, list[tuple[int, Record, Record]]]:
    """Each junction row's number, that row, and each row that it leads to."""
    link, item = _Source(connection, junction, "link", numbered=True), _Source(connection, target, "item")
    found = defaultdict(list)
    for spelling, row in _rows_by_spelling(
        connection,
        above,
        junction.on,
        select=["link.checker_row", *link.select, *item.select],
        joins=f"JOIN {link.sql} ON {joined(junction.table, junction.on, 'above', 'link')} "
        f"JOIN {item.sql} ON {joined(target.table, target.on, 'link', 'item')}",
        order=[*link.order, *item.order, *item.tie_break, *link.tie_break],
    ):
        rest = iter(row[1:])
        found[spelling].append((row[0], link.take(rest), item.take(rest)))
    return found


def _read_joined(
    connection: Connection, above: Table, on: dict[str, str], part: Part, item: _Source, order: list[str]
) -> dict[Spelling, list[Record]]:
    found = defaultdict(list)
    joins = f"JOIN {item.sql} ON {joined(part.table, on, 'above', 'item')}"
    for spelling, row in _rows_by_spelling(
        connection, above, on, item.select, joins, [*order, *item.tie_break]
    ):
        found[spelling].append(item.take(iter(row)))
    return found


def _rows_by_spelling(
    connection: Connection,
    above: Table,
    on: dict[str, str],
    select: list[str],
    joins: str,
    order: list[str],
) -> list[tuple[Spelling, Sequence[Any]]]:
    exact = [f"above.checker_{number}" for number in range(len(on))]
    rows = query(
        connection,
        f"{above.flavour.phrases.select} {', '.join([*exact, *select])} "
        f"FROM {_distinct_spellings(above, on)} {joins} ORDER BY {', '.join(order)}",
    )
    return [(row[: len(on)], row[len(on) :]) for row in rows]


def _distinct_spellings(above: Table, names: Collection[str]) -> str:
    exact = (f"{_exact(above, quoted(name))} AS checker_{number}" for number, name in enumerate(names))
    return f"(SELECT DISTINCT {', '.join([*map(quoted, names), *exact])} FROM {above.sql}) AS above"


def _exact(table: Table, stored: str) -> str:
    return table.flavour.phrases.exact.format(stored)
