"""Signal a row's documents from inside the application's transaction, while the links to them still exist.

Each step reads one hop, with a locking read. A deeper read would miss documents that move in meanwhile, so
rows further from the root are left to the poller as lazy rows.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from toolkit.capture.plan import CapturePlan, Change, Signal, identify
from toolkit.database.sql import Queryable, Row
from toolkit.database.tables import Column, Table
from toolkit.documents.model.ids import Id, chunked
from toolkit.documents.model.joins import Join
from toolkit.documents.read.lookup import is_one_of
from toolkit.documents.read.resolver import ChangedRow
from toolkit.outbox.rows import LINKS_CAPTURED, cascade_event
from toolkit.outbox.signals import NewRow, rows_for_ids

# MariaDB turns a list of 1,000 values into a join, which may scan and lock the whole table.
_VALUES_PER_QUERY = 999

Image = dict[Column, Any]


class Precapture:
    def __init__(self, plan: CapturePlan, connection: Queryable, entity_types: Collection[str]) -> None:
        self._plan = plan
        self._connection = connection
        self._entity_types = entity_types
        self._ids: dict[str, dict[Id, None]] = defaultdict(dict)
        self._lazy: dict[tuple[Signal, Row], str] = {}
        self._followed: set[tuple[Change, tuple[Column, ...], Row]] = set()

    def present_parents(self, table: Table, row: ChangedRow) -> None:
        """For a child or junction row, whose key alone would lead only to the parent that it has later."""
        signals = [
            signal for signal in self._signals(Change(table)) if set(signal.columns) - set(row.columns)
        ]
        if signals:
            self._read(Change(table), signals, row.columns, [row.values], "update", is_exclusive=True)

    def delete(self, table: Table, row: ChangedRow) -> bool:
        """False if there is no such row."""
        images = self._visit(Change(table), row.columns, [row.values])
        unvisited = [(Change(table), images)]
        while unvisited:
            change, changed = unvisited.pop()
            for action in self._plan.actions(change):
                keys = self._new_keys(action.change, action.referring, changed, action.referenced)
                found = self._visit(action.change, action.referring, keys)
                if found:
                    unvisited.append((action.change, found))
        return bool(images)

    def rows(self, event_type: str, metadata: Mapping[str, Any]) -> Iterator[NewRow]:
        """Captured ids go under the caller's event type and metadata."""
        for entity_type, ids in self._ids.items():
            yield from rows_for_ids(entity_type, event_type, ids, metadata)
        for (signal, values), op in self._lazy.items():
            own_event, own_metadata = cascade_event(signal.table.name)
            identity = identify(signal.table, dict(zip(signal.columns, values, strict=True)))
            yield NewRow(
                signal.entity_type, own_event, [], {**identity, "op": op, **own_metadata, **LINKS_CAPTURED}
            )

    def _signals(self, change: Change) -> list[Signal]:
        return [signal for signal in self._plan.signals(change) if signal.entity_type in self._entity_types]

    def _visit(self, change: Change, columns: Sequence[Column], keys: Collection[Row]) -> list[Image]:
        """The delete will lock these rows for update. A weaker lock now would deadlock with a waiting writer."""
        signals = self._signals(change)
        if change.columns is not None:
            return self._read(change, signals, columns, keys, "update", is_exclusive=True)
        # A foreign key makes new referrers wait for this transaction, so those read now are all there are.
        unguarded = [signal for signal in signals if signal.is_direct or not _is_guarded(signal)]
        images = self._read(change, unguarded, columns, keys, "delete", is_exclusive=True)
        # Not a set, so that every process takes its locks in the same order.
        edges = dict.fromkeys(
            edge for signal in signals if not signal.is_direct for edge in _referrers(signal)
        )
        for table, join in edges:
            touched = Change(table, frozenset(join.parent))
            referring_keys = {tuple(image[column] for column in join.child) for image in images}
            self._read(touched, self._signals(touched), join.parent, referring_keys, "update")
        return images

    def _new_keys(
        self, change: Change, columns: tuple[Column, ...], images: list[Image], source: tuple[Column, ...]
    ) -> list[Row]:
        """Rows can refer to each other in a circle."""
        steps = {(change, columns, tuple(image[column] for column in source)) for image in images}
        steps -= self._followed
        self._followed |= steps
        return [key for _, _, key in steps]

    def _read(
        self,
        change: Change,
        signals: list[Signal],
        columns: Sequence[Column],
        keys: Collection[Row],
        op: str,
        *,
        is_exclusive: bool = False,
    ) -> list[Image]:
        """Lock the matching rows, and note each signal of those that a document holds."""
        needed = self._plan.columns_needed(change)
        if not (needed and keys):
            return []
        select = [column.as_key(column.sql) for column in needed] + [
            _is_held(signal, change) for signal in signals
        ]
        images = []
        for chunk in chunked(keys, _VALUES_PER_QUERY // len(columns)):
            reading = self._connection.dialect.locking_read(
                self._connection,
                change.table,
                columns,
                ", ".join(select),
                is_one_of(columns, chunk),
                is_exclusive=is_exclusive,
            )
            for row in self._connection.rows(reading):
                image = dict(zip(needed, row, strict=False))
                images.append(image)
                for signal, is_held in zip(signals, row[len(needed) :], strict=True):
                    values = tuple(image[column] for column in signal.columns)
                    if is_held and not signal.is_direct:
                        self._lazy[signal, values] = op
                    elif is_held and None not in values:
                        self._ids[signal.entity_type][signal.key.id_of(values)] = None
        return images


def _is_held(signal: Signal, change: Change) -> str:
    """SQL for whether a row passes some node's `where`. In doubt, it does."""
    conditions = signal.conditions()
    if conditions is None or not all(
        each.is_same_in_any_session and set(each.columns).isdisjoint(change.columns or ())
        for each in conditions
    ):
        return "TRUE"
    return f"({' OR '.join(each.of() for each in conditions)}) IS TRUE"


def _edges(signal: Signal) -> Iterator[tuple[Table, Join]]:
    for route in signal.routes:
        node = route[-1]
        if node.join:
            yield route[-2].table, node.join
        if node.hierarchy:
            yield node.table, node.hierarchy


def _has_foreign_key(referring: Table, join: Join, referenced: Table) -> bool:
    pairs = {(left.name, right.name) for left, right in zip(join.parent, join.child, strict=True)}
    return any(
        key.referenced_table == referenced.name
        and set(zip(key.columns, referenced.spell(key.referenced_columns), strict=True)) == pairs
        for key in referring.foreign_keys
    )


def _is_guarded(signal: Signal) -> bool:
    return all(_has_foreign_key(table, join, signal.table) for table, join in _edges(signal))


def _referrers(signal: Signal) -> Iterator[tuple[Table, Join]]:
    """The edges whose upper rows point at this table, rather than being pointed at by it."""
    for table, join in _edges(signal):
        if signal.table.is_unique(join.child) or _has_foreign_key(table, join, signal.table):
            yield table, join
