"""Build a batch of documents from the tree, with one query for each table (and each level of a hierarchy).

Results are handled a column at a time, which keeps most of the looping out of Python.
"""

from collections.abc import Collection, Sequence
from itertools import repeat

import msgspec

from toolkit.database.sql import Queryable
from toolkit.documents.model.ids import Id
from toolkit.documents.model.key import RootKey
from toolkit.documents.model.outputs import outputs
from toolkit.documents.model.tree import ANCESTORS, LINK, Node, routes
from toolkit.documents.read.items import Item, Parts, assemble
from toolkit.documents.read.lookup import Key
from toolkit.documents.read.packing import Columns
from toolkit.documents.read.selection import Aggregation, Selection
from toolkit.documents.read.shaping import firsts, fold, picked
from toolkit.errors import ToolkitError

_Ancestor = tuple[Key, Key, Item | None]
"""A row's own key, its parent's, and its item unless it fails `where`."""


class TreeBuilder:
    def __init__(self, root: Node) -> None:
        self._key = RootKey(root.key)
        self._root = _NodeBuilder(root)
        self._reads_the_clock = any(node.moments for *_, node in routes(root))

    def build(self, connection: Queryable, ids: Collection[Id]) -> dict[Id, Item]:
        if self._reads_the_clock and connection.dialect.set_instant:
            connection.rows(connection.dialect.set_instant)
        matched, parts = self._root.rows(connection, self._key.lookup_keys(ids))
        return dict(zip(self._key.ids_looked_up(matched), assemble(parts, len(matched)), strict=True))


class _AggregateBuilder:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._aggregation = Aggregation(node)
        self._of_no_rows: Parts | None = None

    def parts_for(self, connection: Queryable, keys: Sequence[Key]) -> Parts:
        counted = self._node.target or self._node
        if self._of_no_rows is None:
            self._of_no_rows = _fields(counted, self._aggregation.of_no_rows(connection))
        matched, result = self._aggregation.fetch(connection, set(keys))
        return fold(self._node, keys, matched, _fields(counted, result), self._of_no_rows)


class _NodeBuilder:
    """Builds one node's part of the documents. Documents of a batch share the parts they have in common."""

    def __init__(self, node: Node, ranked: bool = False) -> None:
        self._node = node
        self._selection = selection = Selection(node, ranked)
        self._relations = [
            (
                _AggregateBuilder(relation) if relation.is_aggregate else _NodeBuilder(relation),
                selection.add_key(relation.parent_columns),
                selection.add_test(relation.when) if relation.when else None,
            )
            for relation in node.relations
            if _shows(relation)
        ]
        if ranked:
            self._entry_keys = selection.add_key(node.entry_columns)
        if node.hierarchy:
            self._parent_keys = selection.add_key(node.hierarchy.parent)
            self._own_keys = selection.add_key(node.hierarchy.child)
            self._passes = selection.add_test(node.where)
        if node.target:
            self._target = _NodeBuilder(node.target, ranked=True)
            self._target_keys = selection.add_key(node.target.parent_columns)
            self._link_ranks = selection.add_rank() if node.order_by else None

    def parts_for(self, connection: Queryable, keys: Sequence[Key]) -> Parts:
        """What this relation adds to each of the items above, which have these keys."""
        return fold(self._node, keys, *self.rows(connection, set(keys)))

    def rows(self, connection: Queryable, keys: Collection[Key]) -> tuple[Sequence[Key], Parts]:
        """The key that each row answers, and the rows' parts."""
        matched, result = self._selection.fetch(connection, keys)
        parts = self._parts(connection, result)
        return self._through(connection, matched, result, parts) if self._node.target else (matched, parts)

    def _parts(self, connection: Queryable, result: Columns) -> Parts:
        parts = _fields(self._node, result) | self._related(connection, result)
        if self._node.hierarchy:
            parts[ANCESTORS] = self._ancestors(connection, result)
        return parts

    def _related(self, connection: Queryable, result: Columns) -> Parts:
        parts: Parts = {}
        for builder, keys_in, applies_in in self._relations:
            keys = keys_in(result)
            if applies_in:
                keys = [
                    key if applies else None for key, applies in zip(keys, applies_in(result), strict=True)
                ]
            parts |= builder.parts_for(connection, keys)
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
        rows = picked(target_rows, kept)
        if link_parts and not self._node.inlines_link:
            link_parts = {LINK: assemble(link_parts, len(matched))}
        parts: Parts = {name: picked(values, rows) for name, values in target_parts.items()}
        parts |= {name: picked(values, kept) for name, values in link_parts.items()}
        return picked(matched, kept), parts

    def _ranked(self, connection: Queryable, keys: Collection[Key]) -> tuple[Parts, dict[Key, int]]:
        """The rows in their order, and the number of each key's first."""
        matched, result = self._selection.fetch(connection, keys)
        # Two spellings of one text key each fetch the same row, and must share its place.
        places: dict[Key, int] = {}
        rows = [places.setdefault(key, row) for row, key in enumerate(self._entry_keys(result))]
        return self._parts(connection, result), firsts(matched, rows)

    def _ancestors(self, connection: Queryable, result: Columns) -> list[list[Item]]:
        known: dict[Key, _Ancestor] = {}
        asked: set[Key] = set()
        wanted = set(self._parent_keys(result))
        while wanted:
            asked |= wanted
            matched, level = self._selection.fetch_parents(connection, wanted)
            parts = _fields(self._node, level)
            if self._node.ancestors_have_relations:
                parts |= self._related(connection, level)
            items = zip(assemble(parts, len(matched)), self._passes(level), strict=True)
            shown = [item if passes else None for item, passes in items]
            known |= firsts(
                matched, list(zip(self._own_keys(level), self._parent_keys(level), shown, strict=True))
            )
            wanted = set(self._parent_keys(level)) - asked
        return list(map(_chain_above, self._own_keys(result), self._parent_keys(result), repeat(known)))


def _shows(relation: Node) -> bool:
    """An inlined relation with no fields is there only for its `require`."""
    return not relation.shape.inline or bool(outputs(relation))


def _fields(node: Node, result: Columns) -> Parts:
    parts: Parts = {}
    for field, values in zip(node.fields, result, strict=False):
        finish = field.rule.finish
        try:
            parts[field.name] = (
                [None if value is None else finish(value) for value in values] if finish else values
            )
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise ToolkitError(f"{node.table.name}.{field.name} cannot be read: {error}") from None
    return parts


def _chain_above(own: Key, parent: Key, known: dict[Key, _Ancestor]) -> list[Item]:
    """From the root down. It ends where a cycle would repeat a row."""
    chain, seen = [], {own}
    while parent in known and known[parent][0] not in seen:
        own, parent, item = known[parent]
        seen.add(own)
        if item is not None:
            chain.append(item)
    return chain[::-1]
