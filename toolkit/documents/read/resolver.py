"""The tree walked backwards: from changed rows of any table to the documents that hold them."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from toolkit.database.sql import Row, all_of, row_of
from toolkit.database.tables import Column, KeyValue, Table
from toolkit.documents.model.ids import Id, chunked, parse_key
from toolkit.documents.model.joins import Join
from toolkit.documents.model.key import RootKey
from toolkit.documents.model.tree import Node, Route, routes
from toolkit.documents.read.lookup import is_one_of
from toolkit.errors import BadRow, UnreadTable, did_you_mean

if TYPE_CHECKING:
    from toolkit.database.session import Session

_KEYS_PER_QUERY = 5000


@dataclass(frozen=True)
class ChangedRow:
    """Some column values of a row, as it is or as it was. Usually just its primary key."""

    columns: tuple[Column, ...]
    values: tuple[KeyValue | None, ...]


def changed_row(table: Table, identity: object) -> ChangedRow:
    """`identity` is a primary key value, or a mapping of column names to values."""
    if isinstance(identity, Mapping) and identity:
        given = dict(identity)
    elif len(table.primary_key) == 1 and identity is not None:
        given = {table.primary_key[0].name: identity}
    else:
        raise BadRow(
            f"A cascade from {table.name} must name its row: by entity_id if the primary key is one "
            "column, or else by a key of column names and values."
        )
    for name, value in given.items():
        if name not in table.columns:
            raise BadRow(f"{table.name} has no column {name!r}. {did_you_mean(name, table.columns)}")
        if value is not None and parse_key(table.columns[name], value) is None:
            raise BadRow(f"{value!r:.100} cannot be a value of {table.name}.{name}.")
    columns = tuple(table.columns[name] for name in sorted(given))
    return ChangedRow(columns, tuple(parse_key(column, given[column.name]) for column in columns))


class Resolver:
    def __init__(self, root: Node) -> None:
        self._root = root
        self.key = RootKey(root.key)
        self.routes: dict[str, list[Route]] = {}
        """For each table that the tree reads, every way down to it."""
        for route in routes(root):
            self.routes.setdefault(route[-1].table.name, []).append(route)

    def table(self, name: str) -> Table:
        if name not in self.routes:
            hint = did_you_mean(name, self.routes)
            raise UnreadTable(name, f"The entity {self._root.name} does not read a table {name!r}. {hint}")
        return self.routes[name][0][-1].table

    def identifying_columns(self, table: str) -> tuple[Column, ...]:
        """Those whose values lead from one of its rows to its documents, by every route."""
        return identifying_columns([route[-1] for route in self.routes[table]])

    def may_have_lost_links(self, table: str, deleted: ChangedRow) -> bool:
        """Whether, once the row is gone, what is known of it may no longer lead to its documents."""
        nodes = [route[-1] for route in self.routes[table]]
        is_named_by_links = all(set(node.entry_columns) <= set(deleted.columns) for node in nodes)
        return not is_named_by_links or any(
            key.referenced_table == table and key.on_delete in ("CASCADE", "SET NULL")
            for name in self.routes
            for key in self.table(name).foreign_keys
        )

    def resolve(self, session: Session, table: str, changed: Collection[ChangedRow]) -> Generator[Id]:
        """The documents to rebuild, streamed: the session is busy until the last one is read."""
        selects = []
        for whole_route in self.routes[table]:
            route, entries = _way_up(session, whole_route, changed)
            if len(route) == 1:
                # Not looked up, because a root row that has gone must still have its document deleted.
                yield from map(self.key.id_of, entries)
            else:
                selects.append([_roots_above(route, keys) for keys in chunked(entries, _KEYS_PER_QUERY)])
        for number in range(max(map(len, selects), default=0)):
            union = " UNION ".join(chunks[number] for chunks in selects if number < len(chunks))
            # In key order, so that each batch reads rows that are stored together.
            order = ", ".join(str(place + 1) for place in range(len(self.key.columns)))
            yield from map(self.key.id_of, session.stream(f"{union} ORDER BY {order}"))


def identifying_columns(nodes: Sequence[Node]) -> tuple[Column, ...]:
    columns = [column for node in nodes for column in node.entry_columns]
    columns += [column for node in nodes if node.hierarchy for column in node.hierarchy.child]
    return tuple(dict.fromkeys(columns))


def _way_up(session: Session, route: Route, changed: Collection[ChangedRow]) -> tuple[Route, set[Row]]:
    """The part of the route that one query can climb, and the entry keys at its foot.

    Where ancestors show their relations, a change below one of them also reaches its descendants.
    """
    entries = _entry_keys(session, route[-1], changed)
    places = [place for place, node in enumerate(route[:-1]) if node.ancestors_have_relations]
    if not places:
        return route, entries
    node, below = route[places[-1]], route[places[-1] :]
    columns = identifying_columns([node])
    select = [column.as_key(column.sql) for column in columns]
    holders = {
        ChangedRow(columns, values)
        for keys in chunked(entries, _KEYS_PER_QUERY)
        for values in session.rows(_rows_above(below, keys, select))
    }
    return _way_up(session, route[: places[-1] + 1], holders)


def _entry_keys(session: Session, node: Node, changed: Collection[ChangedRow]) -> set[Row]:
    """The values by which documents reach the changed rows, or rows that have them as ancestors.

    The node's own `where` is ignored: a row that has just stopped matching it must leave its documents.
    """
    entries = _values_of(session, node.table, node.entry_columns, changed)
    hierarchy = node.hierarchy
    if hierarchy:
        level = _values_of(session, node.table, hierarchy.child, changed)
        seen = set(level)
        while level:
            children = _read(
                session, node.table, (*hierarchy.child, *node.entry_columns), hierarchy.parent, level
            )
            width = len(hierarchy.child)
            entries.update(row[width:] for row in children)
            level = {row[:width] for row in children} - seen
            seen |= level
    return {key for key in entries if None not in key}


def _values_of(
    session: Session, table: Table, wanted: tuple[Column, ...], changed: Collection[ChangedRow]
) -> set[Row]:
    """Taken from the signal where it has them, since the row may be gone; otherwise read from the table."""
    values, to_read = set(), defaultdict(set)
    for row in changed:
        if all(column in row.columns for column in wanted):
            values.add(tuple(row.values[row.columns.index(column)] for column in wanted))
        else:
            to_read[row.columns].add(row.values)
    for columns, keys in to_read.items():
        values.update(_read(session, table, wanted, columns, keys))
    return values


def _read(
    session: Session, table: Table, wanted: Sequence[Column], columns: Sequence[Column], keys: Iterable[Row]
) -> list[Row]:
    select = ", ".join(column.as_key(column.sql) for column in wanted)
    return [
        row
        for chunk in chunked(keys, _KEYS_PER_QUERY)
        for row in session.rows(f"SELECT {select} FROM {table.sql} WHERE {is_one_of(columns, chunk)}")
    ]


def _roots_above(route: Route, entries: Collection[Row]) -> str:
    select = [column.sql if column.collation else column.as_key(column.sql) for column in route[0].key]
    return _rows_above(route, entries, select)


def _rows_above(route: Route, entries: Collection[Row], select: Sequence[str]) -> str:
    """From the route's first table. No `require` is applied, because the change may be what has just failed it."""
    top, *between, changed = route
    condition = _leads_to(changed, is_one_of(changed.entry_columns, entries, _parent_sides(changed.join)))
    for node in reversed(between):
        entry = ", ".join(column.sql for column in node.entry_columns)
        rows = f"SELECT {entry} FROM {node.table.sql} WHERE {all_of([condition, node.where_sql()])}"
        condition = _leads_to(node, f"{row_of(_parent_sides(node.join))} IN ({rows})")
    return f"SELECT {', '.join(select)} FROM {top.table.sql} WHERE {all_of([condition, top.where_sql()])}"


def _leads_to(node: Node, joining: str) -> str:
    return all_of([joining, node.when.of() if node.when else None])


def _parent_sides(join: Join | None) -> list[str]:
    assert join, "only the root has no join"
    return [
        child.dialect.parent_side(parent, child)
        for parent, child in zip(join.parent, join.child, strict=True)
    ]
