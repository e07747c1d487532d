"""One entity type, ready to build: its tree or its own builder, then its transform."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from toolkit.config import Config
from toolkit.database.catalog import Catalog
from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.database.sql import all_of
from toolkit.documents.batching import BatchSize
from toolkit.documents.builder import TreeBuilder
from toolkit.documents.building import Building, Built
from toolkit.documents.column_types import read_types, type_queries
from toolkit.documents.definition import Definition
from toolkit.documents.ids import Id, parse_key
from toolkit.documents.items import Item
from toolkit.documents.lookup import look_up, selected_key
from toolkit.documents.mapping import index_body
from toolkit.documents.packing import BoundedReader, select_packed, select_plain, sorts_alike
from toolkit.documents.planning import plan_tree
from toolkit.documents.resolver import Resolver
from toolkit.documents.values import Document
from toolkit.errors import BrokenEntity, ConfigError, describe
from toolkit.patience import patiently

if TYPE_CHECKING:
    import sqlalchemy

BuildMany = Callable[[BoundedReader, Sequence[Id]], Mapping[Id, Item]]


class Builder(Protocol):
    """What an entity's `builder` factory returns."""

    def build(self, connection: "sqlalchemy.Connection", ids: Sequence[Id]) -> Mapping[Id, Document]:
        """The documents for these ids, read on `connection`. An id left out is deleted from the index."""


class Entity:
    def __init__(
        self,
        name: str,
        config: Config,
        catalog: Catalog,
        definition: Definition,
        user_code: Mapping[str, Callable[..., Any]],
    ) -> None:
        self.name = name
        self.declared = config.entity[name]
        self.index = self.declared.index
        self.has_own_builder = self.declared.builder is not None
        self.definition = definition
        self._config = config
        self._user_code = user_code
        self.batch_size = BatchSize(config.search.gc_deletes)
        self.transform = user_code.get("transform")
        self.most_document_bytes = config.search.max_document_bytes
        self._types: list[object] = []
        self._plan(catalog)

    @property
    def tables(self) -> list[str]:
        return sorted(self.resolver.routes)

    def index_body(self) -> dict[str, Any]:
        mapping = self.declared.mapping
        return index_body(self.root, self._config.base_dir / mapping if mapping else None)

    def parse_id(self, given: object) -> Id:
        if (parsed := parse_key(self.key, given)) is None:
            raise ConfigError(f"{given!r:.100} cannot be an id of {self.name} ({self.key.declared_type}).")
        return parsed

    def is_key(self, document_id: Id) -> bool:
        """False for an _id that someone else put in the index, such as "007" under an integer key."""
        return parse_key(self.key, document_id) == document_id

    def spellings(self, session: Session, ids: Collection[Id], where: str | None = None) -> dict[Id, Id]:
        """For each id that has a row, the key as that row spells it."""
        select = [selected_key(self.key)]
        asked, result = look_up(session, self.root.table, (self.key,), ids, select, where)
        return dict(zip(asked, result[0], strict=True))

    def new_builder(self) -> BuildMany:
        """A fresh one for each snapshot, so that no cache in a user's builder outlives what it read."""
        if not self.has_own_builder:
            return self._tree_builder.build
        place = f"entity.{self.name}.builder"
        try:
            builder: Builder = self._user_code["builder"]()
            build = builder.build
        except Exception as error:
            raise BrokenEntity(f"{place}: cannot make the builder: {describe(error)}.") from None
        if (its_index := getattr(builder, "index", self.index)) != self.index:
            raise ConfigError(
                f"{place}: the builder's index is {its_index!r}, but {self.name} is read from "
                f"{self.index!r}. Remove the builder's `index`: the config names it."
            )

        def build_many(reader: BoundedReader, ids: Sequence[Id]) -> Mapping[Id, Document]:
            session = reader.session
            with session.translated_errors():
                return {self.parse_id(key): value for key, value in build(session.connection, ids).items()}

        return build_many

    def count(self, session: Session) -> int:
        """How many documents there should be."""
        return int(
            session.value(f"SELECT COUNT(*) FROM {self.root.table.sql} WHERE {all_of([self.root.where_sql])}")
        )

    def scan_ids(
        self,
        session: Session,
        size: int,
        first: Id | None = None,
        last: Id | None = None,
        *,
        after: Id | None = None,
        outage_seconds: float = 0,
    ) -> Iterator[list[Id]]:
        """The ids that should have a document, in key order, a page at a time. Both bounds are included."""
        key = self.key
        lower = None if first is None else f"{key.sql} >= {key.key_literal(first)}"
        if after is not None:
            lower = f"{key.sql} > {key.key_literal(after)}"
        upper = None if last is None else f"{key.sql} <= {key.key_literal(last)}"
        fetch = select_packed if sorts_alike(key) else select_plain
        while True:
            rows = f"{self.root.table.sql} WHERE {all_of([lower, upper, self.root.where_sql])}"
            page = f"(SELECT {key.sql} FROM {rows} ORDER BY {key.sql} LIMIT {size}) AS page"
            read_page = partial(fetch, session, [selected_key(key)], page, f" ORDER BY {key.sql}")
            (ids,) = patiently(session, outage_seconds, read_page)
            if not ids:
                return
            yield list(ids)
            lower = f"{key.sql} > {key.key_literal(ids[-1])}"

    def outermost_ids(self, session: Session, count: int) -> list[Id]:
        """That many from each end of the table."""
        key = self.key
        rows = (
            f"SELECT {key.as_key(key.sql)} FROM {self.root.table.sql} WHERE {all_of([self.root.where_sql])}"
        )
        ends = (session.rows(f"{rows} ORDER BY {key.sql} {order} LIMIT {count}") for order in ("ASC", "DESC"))
        return list(dict.fromkeys(row[0] for end in ends for row in end))

    def build(self, session: Session, ids: Collection[Id]) -> Built:
        """Call inside a snapshot. Some of the ids may be postponed."""
        self.follow_schema(session)
        return Building(self, session, ids).run()

    def build_all(
        self, session: Session, batches: Iterable[Sequence[Id]]
    ) -> Iterator[tuple[list[Id], Built]]:
        """Call inside a snapshot. Gives a part of the ids at a time, with their documents."""
        for batch in batches:
            while batch:
                head, batch = self.split(batch)
                built = self.build(session, head)
                batch = [*built.postponed, *batch]
                yield built.without_postponed(head), built

    def follow_schema(self, session: Session) -> None:
        """Call inside a snapshot. The tree is planned again if a column's type has changed."""
        try:
            types = read_types(session, self._type_queries)
        except QueryError as error:
            # Planning says better what is missing.
            self._plan(Catalog(session))
            raise BrokenEntity(f"entity.{self.name}: {error.server_message}.") from None
        if types != self._types:
            self._plan(Catalog(session))
            self._types = types

    def split(self, ids: Sequence[Id]) -> tuple[Sequence[Id], Sequence[Id]]:
        """As many as documents like the latest ones allow in one batch, and the rest."""
        return ids[: self.batch_size.ids], ids[self.batch_size.ids :]

    def _plan(self, catalog: Catalog) -> None:
        try:
            self.root = plan_tree(self.name, self.declared, catalog)
        except QueryError as error:
            raise BrokenEntity(f"entity.{self.name}: {error.server_message}.") from None
        self.key = self.root.table.primary_key[0]
        self.resolver = Resolver(self.root)
        self._tree_builder = TreeBuilder(self.root)
        self._type_queries = type_queries(self.root)
