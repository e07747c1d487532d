"""What a write to each table must signal, and which hidden writes it sets off through foreign keys."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from toolkit.config import Config
from toolkit.database.catalog import Catalog
from toolkit.database.tables import Column, ForeignKey, Kind, Table
from toolkit.documents.model.expression import Expression
from toolkit.documents.model.key import RootKey
from toolkit.documents.model.planning import plan_tree
from toolkit.documents.model.tree import Route
from toolkit.documents.read.resolver import Resolver, identifying_columns

_ACTIONS = ("CASCADE", "SET NULL")


@dataclass(frozen=True)
class Signal:
    """An outbox row that can be written from one row's values alone, even if that row then disappears."""

    entity_type: str
    table: Table
    columns: tuple[Column, ...]
    is_direct: bool
    """The columns hold a document's id. Otherwise the poller resolves the columns."""
    routes: tuple[Route, ...]
    watched: tuple[Column, ...] | None
    """The columns whose change matters; None where a user's builder may read any."""

    @property
    def key(self) -> RootKey:
        return RootKey(self.columns)

    def conditions(self) -> list[Expression] | None:
        """A row that fails all of these is in no document. None if any row may be."""
        conditions = []
        for *_, node in self.routes:
            # A hidden row still links its descendants to the ancestors above it.
            if node.where is None or node.hierarchy:
                return None
            conditions.append(node.where)
        return conditions

    def is_set_off_by(self, change: Change) -> bool:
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


def identify[Value](table: Table, values: Mapping[Column, Value]) -> dict[str, Value | dict[str, Value]]:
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
                has_builder = config.entity[name].builder is not None
                self._signals[routes[0][-1].table] += _signals(name, routes, has_builder)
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


def _signals(entity_type: str, routes: list[Route], has_builder: bool) -> Iterator[Signal]:
    table, key = routes[0][-1].table, RootKey(routes[0][0].key)

    def signal(columns: tuple[Column, ...], is_direct: bool, served: list[Route]) -> Signal:
        read = tuple(dict.fromkeys(column for route in served for column in route[-1].columns_read))
        # A builder may read any column, unless the relation that watches its table lists some.
        is_opaque = has_builder and not all(route[-1].fields for route in served)
        return Signal(entity_type, table, columns, is_direct, tuple(served), None if is_opaque else read)

    direct: dict[tuple[Column, ...], list[Route]] = defaultdict(list)
    lazy = []
    for route in routes:
        id_columns = _id_columns(route, key)
        if id_columns:
            direct[id_columns].append(route)
        if route[-1].hierarchy or not id_columns:
            lazy.append(route)
    yield from (signal(columns, True, served) for columns, served in direct.items())
    if lazy:
        columns = identifying_columns([route[-1] for route in lazy])
        if columns != table.primary_key:
            # The resolver tries every route, and would look up the rows that share a partial key.
            columns = identifying_columns([route[-1] for route in routes])
        yield signal(columns, False, lazy)


def _id_columns(route: Route, key: RootKey) -> tuple[Column, ...] | None:
    """The columns of the route's last table that hold the id of the one document that it leads to, if any do."""
    if len(route) == 1:
        return key.columns
    root, child = route[0], route[-1]
    if len(route) > 2 or root.ancestors_have_relations or len(child.parent_columns) != len(key.columns):
        return None
    entries = dict(zip(child.parent_columns, child.entry_columns, strict=True))
    if entries.keys() != set(key.columns) or not all(_is_spelled_alike(*pair) for pair in entries.items()):
        return None
    return tuple(entries[column] for column in key.columns)


def _is_spelled_alike(key: Column, entry: Column) -> bool:
    """A fraction is written with as many digits as its column has."""
    has_fraction = key.kind in (Kind.DECIMAL, Kind.DATETIME, Kind.TIMESTAMP, Kind.TIME)
    is_same_kind = (entry.kind, entry.collation) == (key.kind, key.collation)
    is_same_type = key.is_whole_number or entry.cast_type == key.cast_type
    return is_same_kind and is_same_type and not (has_fraction and entry.declared_type != key.declared_type)
