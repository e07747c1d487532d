"""The query that fetches one node's rows: what it selects, in which order, and how its result travels."""

from collections.abc import Callable, Collection, Sequence
from operator import itemgetter

from toolkit.database.sql import Queryable
from toolkit.database.tables import Column, Kind
from toolkit.documents.lookup import Key, look_up, selected_key
from toolkit.documents.packing import Columns, Selected, select_packed, select_plain
from toolkit.documents.tree import Node
from toolkit.documents.values import rule_for

_ORDERED_ALIKE = (Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.DATETIME)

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
        self._declared = [f"{term.column.sql}{' DESC' if term.descending else ''}" for term in node.order_by]
        # A table with no primary key must still give the same order on every build.
        tie_break = [column.sql for column in node.table.primary_key] or [
            f"CAST({column.sql} AS BINARY)" for column in node.columns_read
        ]
        is_ordered = ranked or not node.table.is_unique(node.entry_columns)
        self._order_by = self._declared + tie_break if is_ordered else []
        self._fetch = select_packed if _can_pack(node, is_ordered) else select_plain

    def add_key(self, columns: Sequence[Column]) -> Reader:
        pick = itemgetter(*(self._add(selected_key(column)) for column in columns))
        return pick if len(columns) == 1 else lambda result: list(zip(*pick(result), strict=True))

    def add_rank(self) -> Reader:
        """Each row's place in the node's own `order_by`. Rows that tie share one."""
        return itemgetter(self._add(Selected(f"DENSE_RANK() OVER (ORDER BY {', '.join(self._declared)})")))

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


def _can_pack(node: Node, is_ordered: bool) -> bool:
    """Packing takes no bytes and no window function, and may sort long text differently."""
    sorted_by = [*(term.column for term in node.order_by), *(node.table.primary_key or node.columns_read)]
    return (
        all(field.kind is not Kind.BINARY for field in node.fields)
        and not (node.target and node.order_by)
        and (not is_ordered or all(column.kind in _ORDERED_ALIKE for column in sorted_by))
    )
