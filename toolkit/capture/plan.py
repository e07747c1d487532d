"""What a write to each table must signal, and which hidden writes it sets off through foreign keys."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from toolkit.config import Config
from toolkit.database.catalog import Catalog
from toolkit.database.tables import Column, ForeignKey, Table
from toolkit.documents.model.planning import plan_tree
from toolkit.documents.model.tree import Condition, Node, Route
from toolkit.documents.read.resolver import Resolver

_ACTIONS = ("CASCADE", "SET NULL")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Signal:
    """An outbox row that can be written from one row's values alone, even if that row then disappears."""

    entity_type: str
    table: Table
    columns: tuple[Column, ...]
    is_direct: bool
    """The one column holds a document's id. Otherwise the poller resolves the columns."""
    routes: tuple[Route, ...]
    watched: tuple[Column, ...] | None
    """The columns whose change matters; None where a user's builder may read any."""

    def conditions(self) -> list[Condition] | None:
        """A row that fails all of these is in no document. None if any row may be."""
        conditions = []
        for *_, node in self.routes:
            # A hidden row still links its descendants to the ancestors above it.
            if node.where is None or node.hierarchy:
                return None
            conditions.append(node.where)
        return conditions

    def is_set_off_by(self, change: "Change") -> bool:
        return change.columns is None or self.watched is None or not change.columns.isdisjoint(self.watched)


@dataclass(frozen=True)
class Change:
    table: Table
    columns: frozenset[Column] | None = None
    """The columns that are updated, or None for a delete."""


@dataclass(frozen=True)
class Action:
    """What a foreign key does to the rows that refer to a changed row. No trigger fires for it."""

    referenced: tuple[Column, ...]
    referring: tuple[Column, ...]
    change: Change
    copies_new_key: bool
    is_self_reference: bool


def identify(table: Table, values: Mapping[Column, _Value]) -> dict[str, _Value | dict[str, _Value]]:
    """How a lazy row's metadata names the changed row."""
    if len(values) == 1 and tuple(values) == table.primary_key:
        return {"entity_id": next(iter(values.values()))}
    return {"key": {column.name: value for column, value in values.items()}}


class CapturePlan:
    def __init__(self, config: Config, catalog: Catalog) -> None:
        # Trees alone, not the registry: an application should not have to import the indexer's transforms.
        self.resolvers = {
            name: Resolver(plan_tree(name, tree, catalog)) for name, tree in config.entity.items()
        }
        self._signals: dict[Table, list[Signal]] = defaultdict(list)
        for name, resolver in self.resolvers.items():
            for routes in resolver.routes.values():
                is_opaque = config.entity[name].builder is not None
                self._signals[routes[0][-1].table] += _signals(name, routes, is_opaque)
        self.tables = {table.name: table for table in self._signals}
        """Those that a tree reads, and those whose foreign-key actions can reach them."""
        self.keys_to_other_databases: list[ForeignKey] = []
        self._referring_keys: dict[Table, list[ForeignKey]] = defaultdict(list)
        unvisited = list(self.tables.values())
        while unvisited:
            for key in unvisited.pop().foreign_keys:
                if key.on_delete not in _ACTIONS and key.on_update not in _ACTIONS:
                    continue
                if key.referenced_database:
                    self.keys_to_other_databases.append(key)
                    continue
                if key.referenced_table not in self.tables:
                    self.tables[key.referenced_table] = catalog.table(key.referenced_table)
                    unvisited.append(self.tables[key.referenced_table])
                self._referring_keys[self.tables[key.referenced_table]].append(key)

    def signals(self, change: Change) -> list[Signal]:
        return [signal for signal in self._signals.get(change.table, []) if signal.is_set_off_by(change)]

    def actions(self, change: Change) -> list[Action]:
        """Those that can end in a change to some document."""
        return [action for action in self._all_actions(change) if self._reaches_a_signal(action.change)]

    def entity_types_reached(self, table: Table) -> set[str]:
        """By a delete from this table."""
        return {
            signal.entity_type
            for change in self._set_off_by(Change(table))
            for signal in self.signals(change)
        }

    def columns_needed(self, change: Change) -> tuple[Column, ...]:
        """What must be known of a changed row to signal it and to follow its actions."""
        needed = [column for signal in self.signals(change) for column in signal.columns]
        needed += [column for action in self.actions(change) for column in action.referenced]
        return tuple(dict.fromkeys(needed))

    def _all_actions(self, change: Change) -> Iterator[Action]:
        for key in self._referring_keys.get(change.table, []):
            child = self.tables[key.table]
            referenced, referring = (
                _columns(change.table, key.referenced_columns),
                _columns(child, key.columns),
            )
            is_delete = change.columns is None
            rule = key.on_delete if is_delete else key.on_update
            if rule in _ACTIONS and (change.columns is None or not change.columns.isdisjoint(referenced)):
                removes = is_delete and rule == "CASCADE"
                generated = (column for column in child.columns.values() if column.generated)
                effect = Change(child, None if removes else frozenset([*referring, *generated]))
                yield Action(
                    referenced, referring, effect, rule == "CASCADE" and not is_delete, child is change.table
                )

    def _reaches_a_signal(self, start: Change) -> bool:
        return any(map(self.signals, self._set_off_by(start)))

    def _set_off_by(self, start: Change) -> Iterator[Change]:
        """The change itself, and every one that foreign keys make of it."""
        seen, unvisited = {start}, [start]
        while unvisited:
            change = unvisited.pop()
            yield change
            following = {action.change for action in self._all_actions(change)} - seen
            seen |= following
            unvisited += following


def _columns(table: Table, names: tuple[str, ...]) -> tuple[Column, ...]:
    return tuple(table.columns[name] for name in table.spell(names))


def _signals(entity_type: str, routes: list[Route], is_opaque: bool) -> Iterator[Signal]:
    table = routes[0][-1].table

    def signal(columns: tuple[Column, ...], is_direct: bool, served: list[Route]) -> Signal:
        read = tuple(dict.fromkeys(column for route in served for column in route[-1].columns_read))
        return Signal(entity_type, table, columns, is_direct, tuple(served), None if is_opaque else read)

    direct: dict[tuple[Column, ...], list[Route]] = defaultdict(list)
    for route in filter(_holds_document_id, routes):
        direct[route[-1].entry_columns].append(route)
    yield from (signal(columns, True, served) for columns, served in direct.items())
    lazy = [route for route in routes if route[-1].hierarchy or not _holds_document_id(route)]
    if lazy:
        columns = _identifying_columns([route[-1] for route in lazy])
        if columns != table.primary_key:
            # The resolver tries every route, and would look up the rows that share a partial key.
            columns = _identifying_columns([route[-1] for route in routes])
        yield signal(columns, False, lazy)


def _holds_document_id(route: Route) -> bool:
    if len(route) != 2:
        return len(route) == 1
    root, child = route
    (key,), entry = root.table.primary_key, child.entry_columns[0]
    return child.parent_columns == (key,) and (entry.kind, entry.collation) == (key.kind, key.collation)


def _identifying_columns(nodes: list[Node]) -> tuple[Column, ...]:
    columns = [column for node in nodes for column in node.entry_columns]
    columns += [column for node in nodes if node.hierarchy for column in node.hierarchy.child]
    return tuple(dict.fromkeys(columns))
