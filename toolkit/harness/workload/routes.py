"""Each way from an entity's root to a table, and new documents that are reached by one route alone.

Such a document is made of copies of existing rows, linked to each other by values that no other row has. A write
to one of them must reach the index by that route, because nothing else would have the document built again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from toolkit.harness.checker.shape import Part, joined
from toolkit.harness.sql import quoted
from toolkit.harness.workload.rows import Key, Rows
from toolkit.harness.workload.writer import Refused

_EXAMPLES = 10


@dataclass(frozen=True)
class Route:
    entity: str
    name: str
    parts: tuple[Part, ...]
    """From the root down."""
    is_ancestry: bool = False
    """Its last two parts are the parent and the grandparent of a row in a hierarchy."""


def routes_of(entity: str, root: Part) -> Iterator[Route]:
    def below(name: str, parts: tuple[Part, ...]) -> Iterator[Route]:
        part = parts[-1]
        own_name = f"{name}.link" if part.target else name
        yield Route(entity, own_name, parts)
        if part.upward:
            parent = Part(part.config, part.table, part, part.upward, upward=part.upward)
            yield Route(entity, f"{name}.ancestors", (*parts, parent, parent), is_ancestry=True)
        for relation_name, relation in part.relations.items():
            yield from below(f"{own_name}.{relation_name}", (*parts, relation))
        if part.target:
            yield from below(name, (*parts, part.target))

    return below(entity, (root,))


def is_referred_to(part: Part) -> bool:
    """Whether a foreign key of the table above leads here, so that this row must exist before the link does."""
    keys = part.above.table.foreign_keys.values() if part.above else ()
    return any(key.referenced_table == part.table.name and key.pairs == part.on for key in keys)


@dataclass
class Placed:
    """A new row. It keeps track of its key."""

    rows: Rows
    key: Key

    def assign(self, changes: Mapping[str, Any]) -> None:
        self.key = self.rows.assign(self.key, changes)

    def values_for_below(self, part: Part) -> dict[str, Any]:
        """What a row of `part` must hold to hang from this one."""
        return dict(zip(part.on.values(), self.rows.read(self.key, part.on), strict=True))

    def values_for_above(self, part: Part) -> dict[str, Any]:
        """What a row above must hold to lead to this one, which is of `part`."""
        return dict(zip(part.on, self.rows.read(self.key, part.on.values()), strict=True))

    @property
    def document_id(self) -> str:
        return self.rows.name_of(self.key).key[0]


class Grower:
    """Every method may raise Refused. No constraint of the schema is ever switched off."""

    def __init__(self, tables: Mapping[str, Rows], routes: Sequence[Route]) -> None:
        self._tables = tables
        # They are read now, before any new row could be mistaken for one of the application's.
        self._examples = {part: self._read_examples(part) for route in routes for part in route.parts}

    def examples(self, part: Part) -> list[dict[str, Any]]:
        """Rows that a document could hold."""
        if not self._examples[part]:
            raise Refused(
                f"{part.table.name} has no row to copy{' that passes `where`' if part.config.where else ''}"
            )
        return self._examples[part]

    def chain(
        self, parts: Sequence[Part], last_values: Mapping[str, Any] = {}, following: Part | None = None
    ) -> list[Placed]:
        """A new row for each part, each hanging from the one before. The last is ready for a row of `following`."""
        placed: list[Placed] = []
        for number, part in enumerate(parts, start=1):
            is_last = number == len(parts)
            above = placed[-1] if placed else None
            placed.append(
                self.hang(
                    part, above, following if is_last else parts[number], last_values if is_last else {}
                )
            )
        return placed

    def hang(
        self, part: Part, above: Placed | None, following: Part | None = None, values: Mapping[str, Any] = {}
    ) -> Placed:
        rows, wanted = self._tables[part.table.name], dict(values)
        if above and not is_referred_to(part):
            wanted |= above.values_for_below(part)
        if following and not is_referred_to(following):
            wanted = self._new_link(rows, following) | wanted
        example = self.examples(part)[0]
        key, _ = rows.clone({name: example[name] for name in rows.key_columns}, wanted)
        placed = Placed(rows, key)
        if above and is_referred_to(part):
            above.assign(placed.values_for_above(part))
        return placed

    def _new_link(self, rows: Rows, following: Part) -> dict[str, Any]:
        """A column with a foreign key to some other table, or of a type with no spare values, stays as it is."""
        bound = {name for key in rows.table.foreign_keys.values() for name in key.pairs}
        below = self._tables[following.table.name]
        new = {
            name: rows.unused_with(name, below, theirs)
            for name, theirs in following.on.items()
            if name not in bound
        }
        return {name: value for name, value in new.items() if value is not None}

    def _read_examples(self, part: Part) -> list[dict[str, Any]]:
        rows = self._tables[part.table.name]
        source, condition = f"{_passing(part)} AS example", "TRUE"
        if part.target:
            link = joined(part.target.table, part.target.on, "example", "target")
            condition = f"EXISTS (SELECT 1 FROM {_passing(part.target)} AS target WHERE {link})"
        order = ", ".join(map(quoted, rows.table.primary_key)) or "NULL"
        found = rows.writer.read(
            f"SELECT {', '.join(map(quoted, rows.columns_used))} FROM {source} WHERE {condition} "
            f"ORDER BY {order} LIMIT {_EXAMPLES}"
        )
        return [dict(zip(rows.columns_used, row, strict=True)) for row in found]


def _passing(part: Part) -> str:
    return f"(SELECT * FROM {quoted(part.table.name)} WHERE {part.config.where or 'TRUE'})"
