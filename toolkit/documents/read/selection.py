"""The query that fetches one node's rows: what it selects, in which order, and how its result travels."""

from collections.abc import Callable, Collection, Sequence
from operator import itemgetter

from toolkit.database.sql import Queryable
from toolkit.database.tables import Column, Kind
from toolkit.documents.model.tree import Node, Ordering
from toolkit.documents.model.values import rule_for
from toolkit.documents.read.lookup import Key, look_up, selected_key
from toolkit.documents.read.packing import Columns, Selected, select_packed, select_plain, sorts_alike

Reader = Callable[[Columns], Sequence[Key]]
"""Picks one value for each row out of a result."""


class Selection:
    """A result starts with the node's fields. Whatever else is asked for is selected after them."""

    def __init__(self, node: Node, ranked: bool) -> None:
        """`ranked` orders the rows even where each key finds only one."""
        self._node = node
        self._select = [
            Selected(rule_for(field).select.format(field.sql), field.is_whole_number, field.nullable)
            for field in node.fields
        ]
        order = _order(node, ranked)
        # A table with no primary key must still give the same order on every build.
        as_bytes = node.columns_read if order is not None and not node.table.primary_key else ()
        self._order_by = [*map(_sql, order or ()), *(f"CAST({column.sql} AS BINARY)" for column in as_bytes)]
        # Packing takes no bytes and no window function.
        can_pack = (
            all(field.kind is not Kind.BINARY for field in node.fields)
            and not (node.target and node.order_by)
            and all(map(sorts_alike, [*(term.column for term in order or ()), *as_bytes]))
        )
        self._fetch = select_packed if can_pack else select_plain

    def add_key(self, columns: Sequence[Column]) -> Reader:
        pick = itemgetter(*(self._add(selected_key(column)) for column in columns))
        return pick if len(columns) == 1 else lambda result: list(zip(*pick(result), strict=True))

    def add_rank(self) -> Reader:
        """Each row's place in the node's own `order_by`. Rows that tie share one."""
        declared = ", ".join(map(_sql, self._node.order_by))
        return itemgetter(self._add(Selected(f"DENSE_RANK() OVER (ORDER BY {declared})", True, False)))

    def add_passes(self) -> Reader:
        """Whether each row passes the node's `where`."""
        return itemgetter(self._add(Selected(f"({self._node.where_sql or 'TRUE'} IS TRUE)", True, False)))

    def fetch(self, connection: Queryable, keys: Collection[Key]) -> tuple[Sequence[Key], Columns]:
        """The rows that these keys lead to, with the key that each one answers."""
        node = self._node
        return look_up(
            connection,
            node.table,
            node.entry_columns,
            keys,
            self._select,
            node.where_sql,
            self._order_by,
            self._fetch,
        )

    def fetch_by(
        self, connection: Queryable, columns: tuple[Column, ...], keys: Collection[Key]
    ) -> tuple[Sequence[Key], Columns]:
        """The same by other columns, unfiltered and in no order."""
        return look_up(connection, self._node.table, columns, keys, self._select, fetch=self._fetch)

    def _add(self, selected: Selected) -> int:
        if selected not in self._select:
            self._select.append(selected)
        return self._select.index(selected)


def _order(node: Node, ranked: bool) -> list[Ordering] | None:
    """The declared order and then the primary key, or None where no order could show in a document."""
    is_bare_junction = node.target and not (node.fields or node.relations)
    if is_bare_junction or (not ranked and node.table.is_unique(node.entry_columns)):
        return None
    # Unless ranked, a row is compared only with others of its key.
    tie_break = (column for column in node.table.primary_key if ranked or column not in node.entry_columns)
    return [*node.order_by, *(Ordering(column, False) for column in tie_break)]


def _sql(term: Ordering) -> str:
    column, direction = term.column.sql, " DESC" if term.descending else ""
    # Inside GROUP_CONCAT, both servers would sort NULL as zero.
    nulls_first = f"{column} IS NOT NULL{direction}, " if term.column.nullable else ""
    return f"{nulls_first}{column}{direction}"
