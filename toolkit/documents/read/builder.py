"""Build a batch of documents from the tree, with one query for each table (and each level of a hierarchy).

Results are handled a column at a time, which keeps most of the looping out of Python.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Any

import msgspec

from toolkit.database.sql import Queryable
from toolkit.documents.model.ids import Id
from toolkit.documents.model.tree import ANCESTORS, LINK, Join, Node
from toolkit.documents.model.values import rule_for
from toolkit.documents.read.items import Item, Parts, assemble
from toolkit.documents.read.lookup import Key
from toolkit.documents.read.packing import Columns
from toolkit.documents.read.selection import Selection
from toolkit.errors import ToolkitError

_Ancestor = tuple[Key, Key, Item | None]
"""A row's own key, its parent's, and its item unless it fails `where`."""


class TreeBuilder:
    """Builds one node's part of the documents. Documents of a batch share the parts they have in common."""

    def __init__(self, node: Node, ranked: bool = False) -> None:
        self._node = node
        self._selection = selection = Selection(node, ranked)
        self._finishers = {field.name: rule_for(field).finish for field in node.fields}
        self._relations = [
            (relation, selection.add_key(relation.parent_columns), TreeBuilder(relation))
            for relation in node.relations
        ]
        if ranked:
            self._entry_keys = selection.add_key(node.entry_columns)
        if node.hierarchy:
            self._parent_keys = selection.add_key(node.hierarchy.parent)
            self._own_keys = selection.add_key(node.hierarchy.child)
            self._passes = selection.add_passes()
        if node.target:
            self._target = TreeBuilder(node.target, ranked=True)
            self._target_keys = selection.add_key(node.target.parent_columns)
            self._link_ranks = selection.add_rank() if node.order_by else None

    def build(self, connection: Queryable, ids: Collection[Id]) -> dict[Id, Item]:
        return self._by_key(connection, ids)

    def _by_key(self, connection: Queryable, keys: Collection[Key]) -> dict[Key, Any]:
        """For each key that has rows: a list of them, or the first."""
        matched, result = self._selection.fetch(connection, keys)
        parts = self._parts(connection, result)
        if self._node.target:
            matched, parts = self._through(connection, matched, result, parts)
        items = assemble(parts, len(matched))
        if not self._node.many:
            return _firsts(matched, items)
        lists = defaultdict(list)
        for key, item in zip(matched, items, strict=True):
            lists[key].append(item)
        return lists

    def _fields(self, result: Columns) -> Parts:
        parts: Parts = {}
        for (name, finish), values in zip(self._finishers.items(), result, strict=False):
            try:
                parts[name] = (
                    [None if value is None else finish(value) for value in values] if finish else values
                )
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                raise ToolkitError(f"{self._node.table.name}.{name} cannot be read: {error}") from None
        return parts

    def _parts(self, connection: Queryable, result: Columns) -> Parts:
        parts = self._fields(result)
        for relation, keys_in, builder in self._relations:
            keys = keys_in(result)
            found = builder._by_key(connection, set(keys))
            parts[relation.name] = list(map(found.get, keys, repeat([] if relation.many else None)))
        if self._node.hierarchy:
            parts[ANCESTORS] = self._ancestors(connection, self._node.hierarchy, result)
        return parts

    def _through(
        self, connection: Queryable, matched: Sequence[Key], result: Columns, link_parts: Parts
    ) -> tuple[list[Key], Parts]:
        """Swap each junction row for its target, dropping those whose target is absent or filtered."""
        target_keys = self._target_keys(result)
        target_parts, row_by_key = self._target._ranked(connection, set(target_keys))
        target_rows = list(map(row_by_key.get, target_keys, repeat(-1)))
        # Links that tie on the junction's own order stay ordered by their targets.
        kept = sorted((link for link, row in enumerate(target_rows) if row >= 0), key=target_rows.__getitem__)
        if self._link_ranks:
            kept.sort(key=self._link_ranks(result).__getitem__)
        rows = _picked(target_rows, kept)
        parts: Parts = {name: _picked(values, rows) for name, values in target_parts.items()}
        if link_parts:
            parts[LINK] = _picked(assemble(link_parts, len(matched)), kept)
        return _picked(matched, kept), parts

    def _ranked(self, connection: Queryable, keys: Collection[Key]) -> tuple[Parts, dict[Key, int]]:
        """The rows in their order, and the number of each key's first."""
        matched, result = self._selection.fetch(connection, keys)
        # Two spellings of one text key each fetch the same row, and must share its place.
        places: dict[Key, int] = {}
        rows = [places.setdefault(key, row) for row, key in enumerate(self._entry_keys(result))]
        return self._parts(connection, result), _firsts(matched, rows)

    def _ancestors(self, connection: Queryable, hierarchy: Join, result: Columns) -> list[list[Item]]:
        known: dict[Key, _Ancestor] = {}
        asked: set[Key] = set()
        level = result
        while wanted := set(self._parent_keys(level)) - asked:
            asked |= wanted
            matched, level = self._selection.fetch_by(connection, hierarchy.child, wanted)
            items = assemble(self._fields(level), len(matched))
            shown = [
                item if passes else None for item, passes in zip(items, self._passes(level), strict=True)
            ]
            steps = zip(self._own_keys(level), self._parent_keys(level), shown, strict=True)
            known.update(zip(matched, steps, strict=True))
        return list(map(_chain_above, self._own_keys(result), self._parent_keys(result), repeat(known)))


def _chain_above(own: Key, parent: Key, known: dict[Key, _Ancestor]) -> list[Item]:
    """From the root down. It ends where a cycle would repeat a row."""
    chain, seen = [], {own}
    while parent in known and known[parent][0] not in seen:
        own, parent, item = known[parent]
        seen.add(own)
        if item is not None:
            chain.append(item)
    return chain[::-1]


def _picked(values: Sequence[Any], rows: list[int]) -> list[Any]:
    return [values[row] for row in rows]


def _firsts(keys: Sequence[Key], values: Sequence[Any]) -> dict[Key, Any]:
    return dict(zip(reversed(keys), reversed(values), strict=True))
