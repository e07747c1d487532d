"""The query that fetches one node's rows: what it selects, in which order, and how its result travels."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from operator import itemgetter

from toolkit.database.sql import Queryable, all_of
from toolkit.database.tables import Column
from toolkit.documents.model.expression import Expression
from toolkit.documents.model.filters import row_filter
from toolkit.documents.model.tree import Field, Node, Ordering
from toolkit.documents.read.lookup import Key, look_up, selected_key
from toolkit.documents.read.packing import (
    Columns,
    Selected,
    select_grouped,
    select_packed,
    select_plain,
)

Reader = Callable[[Columns], Sequence[Key]]
"""Picks one value for each row out of a result."""


class Selection:
    """A result starts with the node's fields. Whatever else is asked for is selected after them."""

    def __init__(self, node: Node, ranked: bool) -> None:
        """`ranked` orders the rows even where each key finds only one."""
        self._node = node
        self._select = list(map(_selected, node.fields))
        self._dialect = node.table.dialect
        self._filter = row_filter(node, self._dialect.instant)
        order = _order(node, ranked)
        self._order_by = _order_sql(node, order)
        sorted_by = [term.column for term in order or ()]
        if order is not None and not node.table.primary_key:
            sorted_by += node.columns_read
        # Packing takes no bytes and no window function.
        can_pack = (
            not any(field.rule.is_bytes for field in node.fields)
            and not (node.target and node.order_by)
            and all(map(self._dialect.sorts_alike, sorted_by))
        )
        self._fetch = select_packed if can_pack else select_plain

    def add_key(self, columns: Sequence[Column]) -> Reader:
        pick = itemgetter(*(self._add(selected_key(column)) for column in columns))
        return pick if len(columns) == 1 else lambda result: list(zip(*pick(result), strict=True))

    def add_rank(self) -> Reader:
        """Each row's place in the node's own `order_by`. Rows that tie share one."""
        declared = ", ".join(map(_sql, self._node.order_by))
        return itemgetter(self._add(Selected(f"DENSE_RANK() OVER (ORDER BY {declared})", True, False)))

    def add_test(self, condition: Expression | None) -> Reader:
        """Whether each row passes it."""
        sql = condition.of(now=self._dialect.instant) if condition else "TRUE"
        return itemgetter(self._add(Selected(self._dialect.truth(sql), True, False)))

    def fetch(self, connection: Queryable, keys: Collection[Key]) -> tuple[Sequence[Key], Columns]:
        """The rows that these keys lead to, with the key that each one answers."""
        node = self._node
        return look_up(
            connection,
            node.table.sql,
            node.entry_columns,
            keys,
            self._select,
            self._filter,
            self._order_by,
            self._fetch,
        )

    def fetch_parents(self, connection: Queryable, keys: Collection[Key]) -> tuple[Sequence[Key], Columns]:
        """The same by the hierarchy's columns, unfiltered. Where several rows answer a key, they come in key order."""
        node = self._node
        assert node.hierarchy
        table, columns = node.table, node.hierarchy.child
        if table.is_unique(columns):
            return look_up(connection, table.sql, columns, keys, self._select, fetch=self._fetch)
        order_by = _order_sql(node, [Ordering(column, False) for column in table.primary_key])
        return look_up(connection, table.sql, columns, keys, self._select, None, order_by, select_plain)

    def _add(self, selected: Selected) -> int:
        if selected not in self._select:
            self._select.append(selected)
        return self._select.index(selected)


class Aggregation:
    """The query for a node whose fields are aggregates. It may be a junction, whose target has them."""

    def __init__(self, node: Node) -> None:
        counted = node.target or node
        self._select = list(map(_selected, counted.fields))
        self._table_name = counted.table.sql
        self._source, self._entry_columns = node.table.sql, node.entry_columns
        self._filter = row_filter(counted, node.table.dialect.instant)
        if node.target:
            self._join_through(node, node.target)

    def fetch(self, connection: Queryable, keys: Collection[Key]) -> tuple[Sequence[Key], Columns]:
        return look_up(
            connection,
            self._source,
            self._entry_columns,
            keys,
            self._select,
            self._filter,
            fetch=select_grouped,
        )

    def of_no_rows(self, connection: Queryable) -> Columns:
        (row,) = connection.rows(
            f"SELECT {', '.join(each.sql for each in self._select)} FROM {self._table_name} WHERE FALSE"
        )
        return [[value] for value in row]

    def _join_through(self, junction: Node, target: Node) -> None:
        """The join goes under the target's own name, by which its fields and its filter know it."""
        assert target.join
        self._entry_columns = tuple(
            replace(column, name=f"reindex_entry{place}")
            for place, column in enumerate(junction.entry_columns)
        )
        entries = (
            f"{column.of('reindex_link')} AS {renamed.sql}"
            for column, renamed in zip(junction.entry_columns, self._entry_columns, strict=True)
        )
        select = ", ".join([*entries, *(column.of("reindex_target") for column in target.columns_read)])
        linked = all_of(
            [
                target.join.between("reindex_link", "reindex_target"),
                row_filter(junction, junction.table.dialect.instant, "reindex_link"),
            ]
        )
        self._source = (
            f"(SELECT {select} FROM {junction.table.sql} AS reindex_link "
            f"JOIN {target.table.sql} AS reindex_target ON {linked}) AS {target.table.alias}"
        )


def _selected(field: Field) -> Selected:
    return Selected(field.sql, field.rule.is_number, field.nullable)


def _order_sql(node: Node, order: list[Ordering] | None) -> list[str]:
    # A table with no primary key must still give the same order on every build.
    as_bytes = node.columns_read if order is not None and not node.table.primary_key else ()
    return [*map(_sql, order or ()), *(column.dialect.as_bytes(column.sql) for column in as_bytes)]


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
    # PostgreSQL would put NULL last, and inside GROUP_CONCAT the others would sort it as zero.
    nulls_first = f"{column} IS NOT NULL{direction}, " if term.column.nullable else ""
    return f"{nulls_first}{column}{direction}"
