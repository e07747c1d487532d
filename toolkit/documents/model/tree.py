"""A document as a tree of real tables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from toolkit.database.tables import Column, Kind, Table

ANCESTORS = "ancestors"
LINK = "link"

# The servers store a trigger's text in utf8mb3. Division and date_format follow settings of the session.
_UNFIT_FOR_A_TRIGGER = re.compile("[\U00010000-\U0010ffff/]|date_format", re.IGNORECASE)
_DEPENDS_ON_MODE = re.compile(r'["\\]|\|\|')


@dataclass(frozen=True)
class Join:
    """Equal columns, pair by pair. Text compares by the child's collation."""

    parent: tuple[Column, ...]
    child: tuple[Column, ...]


@dataclass(frozen=True)
class Condition:
    sql: str
    parts: tuple[str | Column, ...]
    """The same text, with each mention of a column taken out."""

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(dict.fromkeys(part for part in self.parts if isinstance(part, Column)))

    @property
    def fits_a_trigger(self) -> bool:
        """A trigger keeps its creator's sql_mode and character set, but takes the writer's time zone and locale."""
        depends_on_zone = any(column.kind is Kind.TIMESTAMP or column.generated for column in self.columns)
        return not depends_on_zone and not _UNFIT_FOR_A_TRIGGER.search(self.sql)

    @property
    def is_same_in_any_session(self) -> bool:
        return self.fits_a_trigger and self.sql.isascii() and not _DEPENDS_ON_MODE.search(self.sql)

    def on_row(self, values: Mapping[Column, str]) -> str:
        return "".join(values[part] if isinstance(part, Column) else part for part in self.parts)


@dataclass(frozen=True)
class Ordering:
    column: Column
    descending: bool


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    table: Table
    fields: tuple[Column, ...]
    where: Condition | None
    order_by: tuple[Ordering, ...]
    relations: tuple[Node, ...]
    many: bool = False
    join: Join | None = None
    """From the node above; None at the root."""
    hierarchy: Join | None = None
    """From a row's `parent_id` (the join's parent side) to the key that it names."""
    target: Node | None = None
    """Set on a junction: the table at its far end, whose rows are the items."""

    @property
    def below(self) -> tuple[Node, ...]:
        return (*self.relations, self.target) if self.target else self.relations

    @property
    def parent_columns(self) -> tuple[Column, ...]:
        """The columns of the node above that lead here."""
        return self.join.parent if self.join else ()

    @property
    def entry_columns(self) -> tuple[Column, ...]:
        """The columns by which a document reaches a row of this node."""
        return self.join.child if self.join else self.table.primary_key

    @property
    def where_sql(self) -> str | None:
        return self.where.sql if self.where else None

    @property
    def columns_read(self) -> tuple[Column, ...]:
        """A change to any other column cannot change a document through this node."""
        read = (
            *self.table.primary_key,
            *self.entry_columns,
            *self.fields,
            *(self.where.columns if self.where else ()),
            *(ordering.column for ordering in self.order_by),
            *((*self.hierarchy.parent, *self.hierarchy.child) if self.hierarchy else ()),
            *(column for node in self.below for column in node.parent_columns),
        )
        return tuple(dict.fromkeys(read))


Route = tuple[Node, ...]
"""The nodes from the root down to one node, which comes last."""


def routes(root: Node) -> Iterator[Route]:
    yield (root,)
    for node in root.below:
        for route in routes(node):
            yield (root, *route)
