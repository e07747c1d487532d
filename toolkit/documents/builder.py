"""Build a batch of documents from the tree, with one query for each table (and each level of a hierarchy)."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

from toolkit.database.sql import Queryable, Row
from toolkit.database.tables import Column, Kind
from toolkit.documents.ids import Id
from toolkit.documents.lookup import Key, look_up, selected_key
from toolkit.documents.packing import Selected, select_packed, select_plain
from toolkit.documents.tree import ANCESTORS, LINK, Join, Node
from toolkit.documents.values import Document, rule_for

_ORDERED_ALIKE = (Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.DATETIME)


class TreeBuilder:
    """Builds one node's part of the documents. Documents of a batch share the parts they have in common."""

    def __init__(self, node: Node, ranked: bool = False) -> None:
        self._node = node
        self._names = [field.name for field in node.fields]
        rules = [rule_for(field) for field in node.fields]
        self._finishers = [
            (name, rule.finish) for name, rule in zip(self._names, rules, strict=True) if rule.finish
        ]
        self._select = [
            Selected(rule.select.format(field.sql), field.is_whole_number, field.nullable)
            for field, rule in zip(node.fields, rules, strict=True)
        ]
        self._relations = [
            (relation.name, self._key_getter(relation.parent_columns), TreeBuilder(relation))
            for relation in node.relations
        ]
        if ranked:
            self._entry_key = self._key_getter(node.entry_columns)
        if node.hierarchy:
            self._parent_key = self._key_getter(node.hierarchy.parent)
            self._own_key = self._key_getter(node.hierarchy.child)
        declared = [f"{term.column.sql}{' DESC' if term.descending else ''}" for term in node.order_by]
        if node.target:
            self._target = TreeBuilder(node.target, ranked=True)
            self._target_key = self._key_getter(node.target.parent_columns)
            # Links that tie on the junction's own order are then ordered by their targets.
            self._link_rank = len(self._select)
            self._select += (
                [Selected(f"DENSE_RANK() OVER (ORDER BY {', '.join(declared)})")] if declared else []
            )
        # A table with no primary key must still give the same order on every build.
        tie_break = [column.sql for column in node.table.primary_key] or [
            f"CAST({column.sql} AS BINARY)" for column in node.columns_read
        ]
        needs_order = ranked or not node.table.is_unique(node.entry_columns)
        self._order_by = declared + tie_break if needs_order else []
        # Packing takes no bytes and no window function, and may sort long text differently.
        sorted_by = [term.column for term in node.order_by] + list(
            node.table.primary_key or node.columns_read
        )
        can_pack = (
            all(field.kind is not Kind.BINARY for field in node.fields)
            and not (node.target and declared)
            and not (needs_order and any(column.kind not in _ORDERED_ALIKE for column in sorted_by))
        )
        self._fetch = select_packed if can_pack else select_plain

    def build(self, connection: Queryable, ids: Collection[Id]) -> dict[Id, Document]:
        return self._by_key(connection, ids)

    def _key_getter(self, columns: Sequence[Column]) -> "itemgetter[Any]":
        expressions = list(map(selected_key, columns))
        self._select += [sql for sql in dict.fromkeys(expressions) if sql not in self._select]
        return itemgetter(*map(self._select.index, expressions))

    def _rows(self, connection: Queryable, keys: Collection[Key]) -> tuple[list[Key], Sequence[Row]]:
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

    def _by_key(self, connection: Queryable, keys: Collection[Key]) -> dict[Key, Any]:
        """For each key that has rows: a list of them, or the first."""
        matched, rows = self._rows(connection, keys)
        items = self._items(connection, rows)
        if self._node.target:
            matched, items = self._through(connection, matched, rows, items)
        if not self._node.many:
            return _firsts(matched, items)
        lists = defaultdict(list)
        for key, item in zip(matched, items, strict=True):
            lists[key].append(item)
        return lists

    def _fields(self, rows: Sequence[Row]) -> list[Document]:
        items: list[Document] = list(map(dict, map(zip, repeat(self._names), rows)))
        for name, finish in self._finishers:
            for item in items:
                if (value := item[name]) is not None:
                    item[name] = finish(value)
        return items

    def _items(self, connection: Queryable, rows: Sequence[Row]) -> list[Document]:
        items = self._fields(rows)
        for name, key_of, builder in self._relations:
            keys = list(map(key_of, rows))
            found = builder._by_key(connection, set(keys))
            absent: list[Document] | None = [] if builder._node.many else None
            for item, key in zip(items, keys, strict=True):
                item[name] = found.get(key, absent)
        if self._node.hierarchy:
            self._add_ancestors(connection, self._node.hierarchy, rows, items)
        return items

    def _through(
        self, connection: Queryable, matched: list[Key], rows: Sequence[Row], links: list[Document]
    ) -> tuple[list[Key], list[Document]]:
        """Swap each junction row for its target, dropping those whose target is absent or filtered."""
        target_keys = list(map(self._target_key, rows))
        targets, ranks = self._target._ranked(connection, set(target_keys))
        link_ranks = map(itemgetter(self._link_rank), rows) if self._node.order_by else repeat(0)
        kept = [
            (
                link_rank,
                ranks[target_key],
                key,
                targets[target_key] | {LINK: link} if link else targets[target_key],
            )
            for link_rank, target_key, key, link in zip(link_ranks, target_keys, matched, links, strict=False)
            if target_key in targets
        ]
        kept.sort(key=itemgetter(0, 1))
        return [entry[2] for entry in kept], [entry[3] for entry in kept]

    def _ranked(
        self, connection: Queryable, keys: Collection[Key]
    ) -> tuple[dict[Key, Document], dict[Key, int]]:
        """Each key's first row, and that row's place in the order."""
        matched, rows = self._rows(connection, keys)
        # Two spellings of one text key find the same row, and must share its place.
        places: dict[Key, int] = {}
        ranks = [places.setdefault(self._entry_key(row), len(places)) for row in rows]
        return _firsts(matched, self._items(connection, rows)), _firsts(matched, ranks)

    def _add_ancestors(
        self, connection: Queryable, hierarchy: Join, rows: Sequence[Row], items: list[Document]
    ) -> None:
        known: dict[Key, tuple[Row, Document]] = {}
        asked: set[Key] = set()
        level = rows
        while wanted := set(map(self._parent_key, level)) - asked:
            asked |= wanted
            matched, level = look_up(
                connection, self._node.table, hierarchy.child, wanted, self._select, fetch=self._fetch
            )
            known.update(zip(matched, zip(level, self._fields(level), strict=True), strict=True))
        for row, item in zip(rows, items, strict=True):
            chain: list[Document] = []
            seen = {self._own_key(row)}
            above = known.get(self._parent_key(row))
            while above and self._own_key(above[0]) not in seen:
                seen.add(self._own_key(above[0]))
                chain.append(above[1])
                above = known.get(self._parent_key(above[0]))
            item[ANCESTORS] = chain[::-1]


def _firsts(keys: list[Key], values: list[Any]) -> dict[Key, Any]:
    return dict(zip(reversed(keys), reversed(values), strict=True))
