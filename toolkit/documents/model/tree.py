"""A document as a tree of real tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from toolkit.database.tables import Column, Table
from toolkit.documents.model.expression import Expression, Moment
from toolkit.documents.model.joins import Join
from toolkit.documents.model.values import ValueRule

ANCESTORS = "ancestors"
LINK = "link"


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    sql: str
    """What is selected for it, which its rule then finishes."""
    reads: tuple[Column, ...]
    rule: ValueRule
    nullable: bool = True
    is_aggregate: bool = False


@dataclass(frozen=True)
class Ordering:
    column: Column
    descending: bool


@dataclass(frozen=True)
class Shape:
    """How a relation's rows appear in the item above."""

    many: bool = False
    inline: bool = False
    pluck: str | None = None
    key_by: str | None = None
    is_nested: bool = False


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    table: Table
    fields: tuple[Field, ...]
    where: Expression | None
    order_by: tuple[Ordering, ...]
    relations: tuple[Node, ...]
    key: tuple[Column, ...] = ()
    """Only the root has one."""
    join: Join | None = None
    """From the node above; None at the root."""
    when: Expression | None = None
    """On the row above. Where that fails it, this relation is empty."""
    require: str | None = None
    """Either "some" or "none". The row above is left out unless it has that many."""
    shape: Shape = Shape()
    hierarchy: Join | None = None
    """From a row's `parent_id` (the join's parent side) to the key that it names."""
    ancestors_have_relations: bool = False
    target: Node | None = None
    """Set on a junction: the table at its far end, whose rows are the items."""
    inlines_link: bool = False
    """Set on a junction whose own fields go straight into the items."""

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
        return self.join.child if self.join else self.key

    @property
    def is_aggregate(self) -> bool:
        """It gives one item for all of its rows."""
        return any(field.is_aggregate for field in (self.target or self).fields)

    @property
    def conditions(self) -> list[Expression]:
        """All that are tested on this node's rows."""
        return [each for each in (self.where, *(relation.when for relation in self.relations)) if each]

    @property
    def moments(self) -> list[Moment]:
        return [moment for condition in self.conditions for moment in condition.moments]

    def where_sql(self) -> str | None:
        return self.where.of() if self.where else None

    @property
    def columns_read(self) -> tuple[Column, ...]:
        """A change to any other column cannot change a document through this node."""
        read = (
            *self.table.primary_key,
            *self.entry_columns,
            *(column for field in self.fields for column in field.reads),
            *(column for condition in self.conditions for column in condition.columns),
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


def columns_by_table(root: Node) -> dict[Table, dict[Column, None]]:
    """All that the tree reads."""
    read: dict[Table, dict[Column, None]] = {}
    for *_, node in routes(root):
        read.setdefault(node.table, {}).update(dict.fromkeys(node.columns_read))
    return read
