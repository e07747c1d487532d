"""Put each document together by itself, from rows that the server matched and ordered."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy

from toolkit.config import Config
from toolkit.harness.checker import exact_json
from toolkit.harness.checker.reading import Record, read_linked, read_parents, read_related, read_roots
from toolkit.harness.checker.schema import reflect
from toolkit.harness.checker.shape import Part, shape_of
from toolkit.harness.checker.values import shown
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
    records = {record.values[root.table.primary_key[0]]: record for record in read_roots(connection, root)}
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
            documents[key] = assembler.item(root, record)
    if entity.transform:
        transform = load_reference(entity.transform, config.base_dir)
        documents = {key: transform(document) for key, document in documents.items()}
    return Expected(
        {str(key): exact_json.decode(exact_json.encode(each)) for key, each in documents.items()}, rows
    )


def _call_builder(builder: Any, connection: Connection, ids: list[Any]) -> dict[Any, Document]:
    engine = sqlalchemy.create_engine(
        "mysql+pymysql://", creator=lambda: connection, poolclass=sqlalchemy.StaticPool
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

    def item(self, part: Part, record: Record) -> Document:
        item = self._fields(part, record)
        for name, relation in part.relations.items():
            item[name] = self._relation(part, relation, record)
        if part.upward:
            item["ancestors"] = [self._fields(part, ancestor) for ancestor in self._ancestors(part, record)]
        return item

    def _relation(self, above: Part, part: Part, record: Record) -> list[Document] | Document | None:
        spelling, limit = record.spelling(part.on), None if part.many else 1
        if part.target is None:
            items = [self.item(part, row) for row in self._related(above, part).get(spelling, [])[:limit]]
        else:
            items = []
            for link, target in self._linked(above, part).get(spelling, [])[:limit]:
                item, link_item = self.item(part.target, target), self.item(part, link)
                items.append(item | {"link": link_item} if link_item else item)
        return items if part.many else next(iter(items), None)

    def _ancestors(self, part: Part, record: Record) -> list[Record]:
        line = [record]
        while parents := self._parents(part).get(line[0].spelling(part.upward)):
            own_key = part.upward.values()
            if any(parents[0].spelling(own_key) == seen.spelling(own_key) for seen in line):
                break
            line.insert(0, parents[0])
        return [ancestor for ancestor in line[:-1] if ancestor.passes_where]

    def _fields(self, part: Part, record: Record) -> Document:
        self.rows[part.table.name].append(record)
        return {name: shown(part.table.columns[name], record.values[name]) for name in part.config.fields}
