"""One entity type, ready to build: its tree or its own builder, then its transform."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from toolkit.config import Config
from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.database.sql import all_of
from toolkit.documents.builder import TreeBuilder
from toolkit.documents.ids import Id, parse_key
from toolkit.documents.items import Item
from toolkit.documents.lookup import look_up, selected_key
from toolkit.documents.mapping import index_body
from toolkit.documents.packing import select_packed, select_plain, sorts_alike
from toolkit.documents.plugins import Plugin
from toolkit.documents.resolver import Resolver
from toolkit.documents.tree import Node
from toolkit.documents.values import Document, encode_json
from toolkit.errors import BrokenEntity, ConfigError, Outage, describe

if TYPE_CHECKING:
    import sqlalchemy

_FIRST_BATCH_IDS = 32
_BATCH_BYTES = 4 * 2**20

BuildMany = Callable[[Session, Sequence[Id]], Mapping[Id, Item]]


class Builder(Protocol):
    """What an entity's `builder` factory returns."""

    def build(self, connection: "sqlalchemy.Connection", ids: Sequence[Id]) -> Mapping[Id, Document]:
        """The documents for these ids, read on `connection`. An id left out is deleted from the index."""


@dataclass
class Built:
    sources: dict[Id, bytes | None] = field(default_factory=dict)
    """Each document as JSON, or None where the index must not have one."""
    failed: dict[Id, str] = field(default_factory=dict)
    stored_ids: dict[Id, Id] = field(default_factory=dict)
    """For a text id asked for in another spelling, the one that its document goes under."""


class Entity:
    def __init__(self, name: str, config: Config, root: Node, plugins: Mapping[str, Plugin]) -> None:
        self.name = name
        self.root = root
        self.key = root.table.primary_key[0]
        self.index = config.read_alias(name)
        self.resolver = Resolver(root)
        self.has_own_builder = "builder" in plugins
        self._config = config
        self._plugins = plugins
        self._tree_builder = TreeBuilder(root)
        self._batch_limit = _FIRST_BATCH_IDS

    @cached_property
    def definition(self) -> str:
        """A hash of all that decides a document's content. The mapping is no part of it."""
        declared = msgspec.structs.replace(self._config.entity[self.name], index="", mapping=None)
        digest = hashlib.sha256(msgspec.json.encode(declared, order="sorted"))
        for plugin in self._plugins.values():
            digest.update(plugin.source.replace(b"\r\n", b"\n"))
        return digest.hexdigest()[:16]

    @property
    def tables(self) -> list[str]:
        return sorted(self.resolver.routes)

    def index_body(self) -> dict[str, Any]:
        mapping = self._config.entity[self.name].mapping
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
            builder: Builder = self._plugins["builder"].call()
            build = builder.build
        except Exception as error:
            raise BrokenEntity(f"{place}: cannot make the builder: {describe(error)}.") from None
        if (its_index := getattr(builder, "index", self.index)) != self.index:
            raise ConfigError(
                f"{place}: the builder's index is {its_index!r}, but {self.name} is read from "
                f"{self.index!r}. Remove the builder's `index`: the config names it."
            )

        def build_many(session: Session, ids: Sequence[Id]) -> Mapping[Id, Document]:
            with session.translated_errors():
                return {self.parse_id(key): value for key, value in build(session.connection, ids).items()}

        return build_many

    def count(self, session: Session) -> int:
        """How many documents there should be."""
        return int(
            session.value(f"SELECT COUNT(*) FROM {self.root.table.sql} WHERE {all_of([self.root.where_sql])}")
        )

    def scan_ids(
        self, session: Session, size: int, first: Id | None = None, last: Id | None = None
    ) -> Iterator[list[Id]]:
        """The ids that should have a document, in key order, a page at a time. Both bounds are included."""
        key = self.key
        lower = None if first is None else f"{key.sql} >= {key.key_literal(first)}"
        upper = None if last is None else f"{key.sql} <= {key.key_literal(last)}"
        fetch = select_packed if sorts_alike(key) else select_plain
        while ids := fetch(
            session,
            [selected_key(key)],
            f"(SELECT {key.sql} FROM {self.root.table.sql} "
            f"WHERE {all_of([lower, upper, self.root.where_sql])} ORDER BY {key.sql} LIMIT {size}) AS page",
            f" ORDER BY {key.sql}",
        )[0]:
            yield list(ids)
            lower = f"{key.sql} > {key.key_literal(ids[-1])}"

    def build(self, session: Session, ids: Collection[Id]) -> Built:
        """Call inside a snapshot. A document that cannot be built fails alone."""
        built = Built(sources=dict.fromkeys(ids))
        self._build_into(built, session, list(filter(self.is_key, built.sources)), self.new_builder())
        for failed_id in built.failed:
            built.sources.pop(failed_id, None)
        if sizes := [len(source) for source in built.sources.values() if source]:
            self._batch_limit = max(_BATCH_BYTES * len(sizes) // sum(sizes), 1)
        return built

    def fitted(self, batches: Iterable[Sequence[Id]]) -> Iterator[Sequence[Id]]:
        """The same batches, cut wherever documents the size of the latest ones would take much memory."""
        for batch in batches:
            while batch:
                head, batch = batch[: self._batch_limit], batch[self._batch_limit :]
                yield head

    def _build_into(self, built: Built, session: Session, ids: Sequence[Id], builder: BuildMany) -> None:
        try:
            present = self._stored_ids(built, session, ids)
            documents = builder(session, present) if present else {}
        except Outage:
            raise
        except Exception as error:
            if isinstance(error, QueryError) and error.is_about_schema:
                raise BrokenEntity(f"entity.{self.name}: {error.server_message}.") from None
            if len(ids) == 1:
                built.failed[built.stored_ids.get(ids[0], ids[0])] = f"cannot be built: {describe(error)}"
                return
            for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
                self._build_into(built, session, half, builder)
            return
        for document_id in present:
            if (document := documents.get(document_id)) is not None:
                try:
                    built.sources[document_id] = self._encode(document)
                except (Exception, SystemExit) as error:
                    built.failed[document_id] = f"cannot be built: {describe(error)}"

    def _stored_ids(self, built: Built, session: Session, ids: Sequence[Id]) -> Sequence[Id]:
        """Text ids as the table spells them. A user's builder gets only rows that exist and pass `where`."""
        if self.key.is_whole_number and not self.has_own_builder:
            return ids
        spellings = self.spellings(session, ids)
        built.stored_ids.update((given, stored) for given, stored in spellings.items() if given != stored)
        for stored in spellings.values():
            built.sources.setdefault(stored)
        present = list(dict.fromkeys(spellings.values()))
        if self.has_own_builder and self.root.where:
            present = list(self.spellings(session, present, self.root.where_sql))
        return present

    def _encode(self, document: Item) -> bytes:
        if transform := self._plugins.get("transform"):
            # A deep copy: the transform may change in place a part that other documents share.
            document = transform.call(msgspec.to_builtins(document, builtin_types=(Decimal,)))
        if not isinstance(document, (dict, msgspec.Struct)):
            raise TypeError(f"a document must be a dict, not {type(document).__name__}")
        source = encode_json(document)
        if len(source) > (limit := self._config.search.max_document_bytes):
            raise ConfigError(f"it is {len(source):,} bytes, over search.max_document_bytes ({limit:,})")
        return source
