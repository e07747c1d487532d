"""One entity type, ready to build: its tree or its own builder, then its transform."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from toolkit.config import Config
from toolkit.database.catalog import Catalog
from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.documents.building import Building
from toolkit.documents.definition import Definition
from toolkit.documents.model.built import Built
from toolkit.documents.model.ids import Id
from toolkit.documents.model.key import RootKey
from toolkit.documents.model.mapping import index_body
from toolkit.documents.model.outputs import outputs
from toolkit.documents.model.planning import plan_tree
from toolkit.documents.model.tree import columns_by_table
from toolkit.documents.read.batching import BatchSize
from toolkit.documents.read.builder import TreeBuilder
from toolkit.documents.read.items import Item
from toolkit.documents.read.keys import RootKeys
from toolkit.documents.read.packing import BoundedReader
from toolkit.documents.read.resolver import Resolver
from toolkit.documents.read.schedule import Schedule
from toolkit.documents.steps.vectors import Vector
from toolkit.documents.usercode.own_builder import OwnBuilder
from toolkit.errors import BrokenEntity, ConfigError

BuildMany = Callable[[BoundedReader, Sequence[Id]], Mapping[Id, Item]]


class Entity:
    def __init__(
        self,
        name: str,
        config: Config,
        catalog: Catalog,
        definition: Definition,
        user_code: Mapping[str, Callable[..., Any]],
        vectors: Sequence[Vector],
        turn: threading.Lock,
    ) -> None:
        self.name = name
        self.declared = config.entity[name]
        self.index = self.declared.index
        self.has_own_builder = self.declared.builder is not None
        self.definition = definition
        self.vectors = vectors
        self.turn = turn
        """Writers hold it while they build, so that the user's code for one entity runs on one thread at a time."""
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

    def index_body(self, *, is_for_creation: bool = False) -> dict[str, Any]:
        """In OpenSearch's words. Only creation needs the vectors' lengths, which may take a model's library."""
        mapping = self.declared.mapping
        # A builder's relations only say what to watch.
        root = replace(self.root, relations=()) if self.has_own_builder else self.root
        vectors: dict[str, Any] = {}
        for vector in self.vectors:
            vectors |= vector.mapping(vector.embedder.dimensions if is_for_creation else 0)
        return index_body(root, self._config.base_dir / mapping if mapping else None, vectors)

    def parse_id(self, given: object) -> Id:
        parsed = self.key.parse(given)
        if parsed is None:
            raise ConfigError(f"{given!r:.100} cannot be an id of {self.name} ({self.key.form}).")
        return parsed

    def is_key(self, document_id: Id) -> bool:
        """False for an _id that someone else put in the index, such as "007" under an integer key."""
        return self.key.parse(document_id) == document_id

    def new_builder(self) -> BuildMany:
        """A fresh one for each snapshot, so that no cache in a user's builder outlives what it read."""
        if not self.has_own_builder:
            return self._tree_builder.build
        return OwnBuilder(self._user_code["builder"], self.name, self.index, self.parse_id).build

    def build(self, session: Session, ids: Collection[Id]) -> Built:
        """Call inside a snapshot. Some of the ids may be postponed."""
        self.follow_schema(session)
        return Building(self, session, ids).run()

    def build_all(
        self,
        session: Session,
        batches: Iterable[Sequence[Id]],
        build: Callable[[Session, Sequence[Id]], Built] | None = None,
    ) -> Iterator[tuple[list[Id], Built]]:
        """Gives a part of the ids at a time, with their documents. Call inside a snapshot, unless `build` opens one."""
        for batch in batches:
            while batch:
                head, rest = self.batch_size.split(batch)
                built = (build or self.build)(session, head)
                batch = [*built.postponed, *rest]
                yield built.without_postponed(head), built

    def hold_tables(self, session: Session) -> list[object]:
        """Call inside a snapshot, whose tables then cannot be altered. Gives the types of their columns."""
        return session.read_types(self._type_queries)

    def follow_schema(self, session: Session) -> None:
        """Call inside a snapshot. The tree is planned again if a column's type has changed."""
        try:
            types = self.hold_tables(session)
        except QueryError as error:
            # Planning says better what is missing.
            self._plan(Catalog(session))
            raise BrokenEntity(f"entity.{self.name}: {error.server_message}.") from None
        if types != self._types:
            self._plan(Catalog(session))
            self._types = types

    def _plan(self, catalog: Catalog) -> None:
        try:
            self.root = plan_tree(self.name, self.declared, catalog)
        except QueryError as error:
            raise BrokenEntity(f"entity.{self.name}: {error.server_message}.") from None
        for vector in self.vectors:
            vector.check_against(
                {} if self.has_own_builder else dict(outputs(self.root)),
                f"entity.{self.name}.vector.{vector.name}",
                is_whole=not (self.has_own_builder or self.declared.transform),
            )
        self.key = RootKey(self.root.key)
        self.keys = RootKeys(self.root)
        self.resolver = Resolver(self.root)
        self.schedule = Schedule(self.resolver)
        self._tree_builder = TreeBuilder(self.root)
        self._type_queries = self.root.table.dialect.type_queries(columns_by_table(self.root))
