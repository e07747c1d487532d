"""Put each document together by itself, from rows that the server matched and ordered."""

from collections import defaultdict
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy

from toolkit.config import Config, RelationConfig
from toolkit.harness.checker import exact_json
from toolkit.harness.checker.reading import (
    Record,
    read_linked,
    read_parents,
    read_related,
    read_roots,
    read_totals,
)
from toolkit.harness.checker.schema import reflect
from toolkit.harness.checker.shape import Part, shape_of
from toolkit.harness.flavours import flavour_of
from toolkit.harness.sql import Connection
from toolkit.harness.subject.usercode import load_reference

Document = dict[str, Any]


RowsByTable = dict[str, list[Record]]


class Expected(NamedTuple):
    documents: dict[str, Document]
    """By _id, as JSON reads back with parse_float=Decimal."""
    rows: dict[str, RowsByTable]
    """What each was made from. A user's builder does not tell."""


def expected_documents(config: Config, entity_name: str, connection: Connection) -> dict[str, Document]:
    return expect(config, entity_name, connection).documents


def expect(config: Config, entity_name: str, connection: Connection) -> Expected:
    """Call it while nothing writes, or in a snapshot."""
    entity = config.entity[entity_name]
    root = shape_of(entity, reflect(connection))
    records = read_roots(connection, root)
    documents: dict[Any, Document] = {}
    rows: dict[str, RowsByTable] = {}
    if entity.builder:
        documents = _call_builder(
            load_reference(entity.builder, config.base_dir)(), connection, list(records)
        )
    else:
        assembler = _Assembler(connection)
        for key, record in records.items():
            assembler.rows = rows[str(key)] = defaultdict(list)
            if assembler.is_kept(root, record):
                documents[key] = assembler.item(root, record)
    if entity.transform:
        transform = load_reference(entity.transform, config.base_dir)
        documents = {key: transform(deepcopy(document)) for key, document in documents.items()}
        documents = {key: document for key, document in documents.items() if document is not None}
    return Expected(
        {str(key): exact_json.decode(exact_json.encode(each)) for key, each in documents.items()}, rows
    )


def _call_builder(builder: Any, connection: Connection, ids: list[Any]) -> dict[Any, Document]:
    engine = sqlalchemy.create_engine(
        f"{flavour_of(connection).scheme}://", creator=lambda: connection, poolclass=sqlalchemy.StaticPool
    )
    # SQLAlchemy rolls back on connecting and on closing, but any open transaction is the caller's.
    engine.dialect.do_rollback = lambda dbapi_connection: None  # type: ignore[method-assign]
    with engine.connect() as wrapped:
        built = builder.build(wrapped, ids) if ids else {}
    return {key: document for key, document in built.items() if document is not None}


class _Assembler:
    def __init__(self, connection: Connection) -> None:
        self.rows: RowsByTable = defaultdict(list)
        """Those that have gone into items."""
        self._related = cache(lambda above, part: read_related(connection, above.table, part))
        self._linked = cache(lambda above, part: read_linked(connection, above.table, part, part.target))
        self._parents = cache(lambda part: read_parents(connection, part))
        self._totals = cache(lambda above, part: read_totals(connection, above.table, part))

    def is_kept(self, part: Part, record: Record) -> bool:
        """Whether it meets the `require` of each of its relations."""
        for name, relation in part.relations.items():
            require = relation.rules and relation.rules.require
            if require and self._has_rows(part, name, record) != (require == "some"):
                return False
        return True

    def item(self, part: Part, record: Record) -> Document:
        item = self._fields(part, record) | self._relations(part, record)
        if part.upward:
            item["ancestors"] = [
                self._fields(part, ancestor)
                | (self._relations(part, ancestor) if part.ancestors_have_relations else {})
                for ancestor in self._ancestors(part, record)
            ]
        return item

    def _relations(self, above: Part, record: Record) -> Document:
        found: Document = {}
        for name, part in above.relations.items():
            assert part.rules
            items = self._items(above, name, record)
            if part.rules.inline:
                found |= items[0] if items else dict.fromkeys(_names(part))
            else:
                found[name] = _shaped(items, part.rules, part.many)
        return found

    def _items(self, above: Part, name: str, record: Record) -> list[Document]:
        part = above.relations[name]
        if part.is_aggregate:
            totals = self._totals(above, part)
            spelling = record.spelling(part.on) if record.applying.get(name, True) else None
            return [self._fields(part.target or part, totals.get(spelling, totals[None]))]
        rows = self._kept_rows(above, name, record)
        if not (part.many or (part.rules and part.rules.key_by)):
            rows = rows[:1]
        if part.target is None:
            return [self.item(part, row) for row, _ in rows]
        items = []
        for link, target in rows:
            item, link_item = self.item(part.target, target), self.item(part, link)
            is_inlined = getattr(part.config, "inline", False) or not link_item
            items.append(item | (link_item if is_inlined else {"link": link_item}))
        return items

    def _has_rows(self, above: Part, name: str, record: Record) -> bool:
        part = above.relations[name]
        if part.is_aggregate:
            return record.applying.get(name, True) and record.spelling(part.on) in self._totals(above, part)
        rows = self._kept_rows(above, name, record)
        self.rows[part.table.name] += [row for row, _ in rows]
        return bool(rows)

    def _kept_rows(self, above: Part, name: str, record: Record) -> list[tuple[Record, Record]]:
        """Each with the first row that it leads to, if it is a junction's, or else with itself."""
        part = above.relations[name]
        spelling = record.spelling(part.on)
        if not record.applying.get(name, True):
            return []
        if part.target is None:
            return [
                (row, row) for row in self._related(above, part).get(spelling, []) if self.is_kept(part, row)
            ]
        by_link: dict[int, tuple[Record, Record]] = {}
        for number, link, target in self._linked(above, part).get(spelling, []):
            if self.is_kept(part, link) and self.is_kept(part.target, target):
                by_link.setdefault(number, (link, target))
        return list(by_link.values())

    def _ancestors(self, part: Part, record: Record) -> list[Record]:
        line = [record]
        own_key = part.upward.values()
        while True:
            parent = next(iter(self._parents(part).get(line[0].spelling(part.upward), [])), None)
            if parent is None or any(parent.spelling(own_key) == seen.spelling(own_key) for seen in line):
                return [ancestor for ancestor in line[:-1] if ancestor.passes_where]
            line.insert(0, parent)

    def _fields(self, part: Part, record: Record) -> Document:
        self.rows[part.table.name].append(record)
        return dict(record.values)


def _shaped(items: list[Document], rules: RelationConfig, many: bool) -> Any:
    def shown(item: Document) -> Any:
        return item[rules.pluck] if rules.pluck else item

    if not rules.key_by:
        return list(map(shown, items)) if many else next(map(shown, items), None)
    groups = defaultdict(list)
    for item in items:
        key = item[rules.key_by]
        if key is not None:
            groups[key if isinstance(key, str) else exact_json.encode(key).decode()].append(shown(item))
    return {key: group if many else group[0] for key, group in groups.items()}


def _names(part: Part) -> list[str]:
    """Those that its items have."""
    names = [*part.fields, *(["ancestors"] if part.upward else [])]
    for name, relation in part.relations.items():
        names += _names(relation) if relation.rules and relation.rules.inline else [name]
    if part.target is None:
        return names
    return _names(part.target) + (names if getattr(part.config, "inline", False) or not names else ["link"])
