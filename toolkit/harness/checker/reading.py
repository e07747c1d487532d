"""Whole tables joined and ordered by the server: one query for each part, whatever the documents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from toolkit.harness.checker.schema import Table
from toolkit.harness.checker.shape import Part, joined
from toolkit.harness.checker.values import selected
from toolkit.harness.sql import Connection, query, quoted

# MySQL's default buffer cannot sort rows that hold long text or JSON.
_SELECT = "SELECT /*+ SET_VAR(sort_buffer_size = 67108864) */"

Spelling = tuple[bytes | None, ...]
"""The exact bytes of a row's join columns. Whether two spellings are equal is left to the server."""


@dataclass
class Record:
    values: dict[str, Any]
    spellings: dict[str, bytes | None]
    passes_where: bool

    def spelling(self, names: Iterable[str]) -> Spelling:
        return tuple(self.spellings[name] for name in names)


class _Source:
    """A part's table under an alias, and the way to read a Record back from a result row."""

    def __init__(self, part: Part, alias: str, *, filtered: bool = True, numbered: bool = False) -> None:
        table, used = part.table, part.columns_used
        self._fields = list(dict.fromkeys([*part.config.fields, *([] if part.above else table.primary_key)]))
        self._keys = part.outward_columns
        self.select = [selected(table.columns[name], f"{alias}.{quoted(name)}") for name in self._fields]
        self.select += [f"CAST({alias}.{quoted(name)} AS BINARY)" for name in self._keys]
        self.order = [f"{alias}.{quoted(name)} {direction}" for name, direction in part.order_by]
        self.tie_break = [f"{alias}.{quoted(name)}" for name in table.primary_key] or [
            f"CAST({alias}.{quoted(name)} AS BINARY)" for name in used
        ]
        columns = [*map(quoted, used), *(["ROW_NUMBER() OVER () AS checker_row"] if numbered else [])]
        columns.append(f"({part.config.where or 'TRUE'}) IS TRUE AS checker_passes")
        self.select.append(f"{alias}.checker_passes")
        condition = part.config.where if filtered and part.config.where else "TRUE"
        self.sql = f"(SELECT {', '.join(columns)} FROM {quoted(table.name)} WHERE {condition}) AS {alias}"

    def take(self, row: Iterator[Any]) -> Record:
        """Consumes this source's share of an iterator."""
        values = dict(zip(self._fields, row, strict=False))
        return Record(values, dict(zip(self._keys, row, strict=False)), bool(next(row)))


def read_roots(connection: Connection, root: Part) -> list[Record]:
    source = _Source(root, "item")
    rows = query(connection, f"SELECT {', '.join(source.select)} FROM {source.sql}")
    return [source.take(iter(row)) for row in rows]


def read_related(connection: Connection, above: Table, part: Part) -> dict[Spelling, list[Record]]:
    return _read_joined(connection, above, part.on, part, _Source(part, "item"))


def read_parents(connection: Connection, part: Part) -> dict[Spelling, list[Record]]:
    return _read_joined(connection, part.table, part.upward, part, _Source(part, "item", filtered=False))


def read_linked(
    connection: Connection, above: Table, junction: Part, target: Part
) -> dict[Spelling, list[tuple[Record, Record]]]:
    """Each junction row with the first row that it leads to."""
    link, item = _Source(junction, "link", numbered=True), _Source(target, "item")
    found: dict[Spelling, dict[int, tuple[Record, Record]]] = defaultdict(dict)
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
        found[spelling].setdefault(row[0], (link.take(rest), item.take(rest)))
    return {spelling: list(pairs.values()) for spelling, pairs in found.items()}


def _read_joined(
    connection: Connection, above: Table, on: dict[str, str], part: Part, item: _Source
) -> dict[Spelling, list[Record]]:
    found = defaultdict(list)
    joins = f"JOIN {item.sql} ON {joined(part.table, on, 'above', 'item')}"
    for spelling, row in _rows_by_spelling(
        connection, above, on, item.select, joins, [*item.order, *item.tie_break]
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
    exact = {f"checker_{number}": f"CAST({quoted(name)} AS BINARY)" for number, name in enumerate(on)}
    distinct = ", ".join([*map(quoted, on), *(f"{sql} AS {alias}" for alias, sql in exact.items())])
    rows = query(
        connection,
        f"{_SELECT} {', '.join([*exact, *select])} "
        f"FROM (SELECT DISTINCT {distinct} FROM {quoted(above.name)}) AS above {joins} "
        f"ORDER BY {', '.join(order)}",
    )
    return [(row[: len(on)], row[len(on) :]) for row in rows]
