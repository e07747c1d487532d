"""Each way from an entity's root to a table, and new documents that are reached by one route alone.

Such a document is made of copies of existing rows, linked to each other by values that no other row has. A write
to one of them must reach the index by that route, because nothing else would have the document built again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolkit.harness.checker.shape import Part, has_rows, kept_rows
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
            parent = Part(
                part.config,
                part.table,
                part,
                part.upward,
                upward=part.upward,
                relations=part.relations if part.ancestors_have_relations else {},
            )
            yield Route(entity, f"{name}.ancestors", (*parts, parent, parent), is_ancestry=True)
            if part.ancestors_have_relations:
                for relation_name, relation in part.relations.items():
                    yield from below(f"{name}.ancestors.{relation_name}", (*parts, parent, relation))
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
    first_stamp: int
    required: list[Placed] = field(default_factory=list)
    """Rows that were made for it to meet a `require`."""

    def delete(self) -> None:
        for below in self.required:
            below.delete()
        self.rows.delete(self.key)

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
        steps = {step for route in routes for step in zip(route.parts, (*route.parts[1:], None), strict=True)}
        self._examples = {step: self._read_examples(*step) for step in steps}

    def examples(self, part: Part, following: Part | None = None) -> list[dict[str, Any]]:
        """Rows that a document could hold, and that pass the `when` of `following`."""
        if (part, following) not in self._examples:
            self._examples[part, following] = self._read_examples(part, following)
        if not self._examples[part, following]:
            raise Refused(
                f"{part.table.name} has no row to copy{' that passes its conditions' if part.filter_columns else ''}"
            )
        return self._examples[part, following]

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
        required = [each for each in part.relations.values() if each is not following and _is_required(each)]
        for below in (following, *required):
            if below and not is_referred_to(below):
                wanted = self._new_link(rows, below) | wanted
        example = self.examples(part, following)[0]
        key, stamp = rows.clone({name: example[name] for name in rows.key_columns}, wanted)
        placed = Placed(rows, key, stamp)
        if above and is_referred_to(part):
            above.assign(placed.values_for_above(part))
        # A copy keeps its example's links to other rows, but no row refers to it yet.
        unmet = (
            below
            for below in required
            if not is_referred_to(below) and not wanted.keys().isdisjoint(below.on)
        )
        placed.required = [self.hang(below, placed) for below in unmet]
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

    def _read_examples(self, part: Part, following: Part | None) -> list[dict[str, Any]]:
        rows, table = self._tables[part.table.name], part.table.alias
        tests = [has_rows(part.target, table)] if part.target else ["TRUE"]
        tests += (
            [f"({following.rules.when})"] if following and following.rules and following.rules.when else []
        )
        order = f"ORDER BY {', '.join(map(quoted, rows.table.primary_key))}" if rows.table.primary_key else ""
        found = rows.writer.read(
            f"SELECT {', '.join(map(quoted, rows.columns_used))} FROM {kept_rows(part)} AS {table} "
            f"WHERE {' AND '.join(tests)} {order} LIMIT {_EXAMPLES}"
        )
        return [dict(zip(rows.columns_used, row, strict=True)) for row in found]


def _is_required(part: Part) -> bool:
    return part.rules is not None and part.rules.require == "some"
