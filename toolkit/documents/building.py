"""Build one batch of an entity's documents. A document that cannot be built fails alone."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.database.text import MARK
from toolkit.documents.model.built import Built
from toolkit.documents.model.ids import Id
from toolkit.documents.read.batching import MOST_FETCHED_BYTES
from toolkit.documents.read.items import Item
from toolkit.documents.read.packing import BoundedReader, TooLarge
from toolkit.documents.steps.encoding import encode_document, refuse_bad_bytes
from toolkit.documents.steps.vectors import passages_of
from toolkit.errors import BrokenEntity, Outage, describe

if TYPE_CHECKING:
    from toolkit.documents.entity import Entity

# A transform may make a small document of large rows.
_MOST_SHRINKAGE = 2


class Building:
    def __init__(self, entity: Entity, session: Session, ids: Collection[Id]) -> None:
        self._entity = entity
        self._session = session
        self._builder = entity.new_builder()
        self._built = Built(sources=dict.fromkeys(ids))
        self._size = self._documents = 0
        self._encoding_seconds = 0.0

    def run(self) -> Built:
        built, started = self._built, time.monotonic()
        self._build(list(filter(self._entity.is_key, built.sources)))
        # Another spelling of a postponed id may have been built, and that settles both.
        settled = {built.stored_ids[each] for each in built.stored_ids.keys() - set(built.postponed)}
        built.postponed = [each for each in built.postponed if each not in settled]
        for left_out in (*built.failed, *built.postponed):
            built.sources.pop(left_out, None)
        seconds = time.monotonic() - started
        self._entity.batch_size.learn(self._documents, self._size, seconds, self._encoding_seconds)
        return built

    def _build(self, ids: Sequence[Id]) -> None:
        entity, is_alone = self._entity, len(ids) == 1
        most_bytes = entity.most_document_bytes * _MOST_SHRINKAGE if is_alone else MOST_FETCHED_BYTES
        try:
            present = self._stored_ids(ids)
            documents = self._builder(BoundedReader(self._session, most_bytes), present) if present else {}
        except Outage:
            raise
        except Exception as error:
            if isinstance(error, QueryError) and error.is_about_schema:
                raise BrokenEntity(f"entity.{entity.name}: {error.server_message}.") from None
            if is_alone:
                self._fail(self._built.stored_ids.get(ids[0], ids[0]), error)
            elif isinstance(error, TooLarge):
                entity.batch_size.shrink(len(ids), error.size)
                head, rest = entity.batch_size.split(ids)
                self._built.postponed += rest
                self._build(head)
            else:
                for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
                    self._build(half)
            return
        self._encode(ids, documents)

    def _stored_ids(self, ids: Sequence[Id]) -> Sequence[Id]:
        """Text ids as the table spells them. A user's builder gets only rows that exist and pass `where`."""
        entity = self._entity
        if entity.key.is_whole_number and not entity.has_own_builder:
            return ids
        stored_keys = entity.keys.as_stored(self._session, ids)
        self._built.stored_ids.update(
            (given, stored) for given, stored in stored_keys.items() if given != stored
        )
        present = list(dict.fromkeys(stored_keys.values()))
        if entity.has_own_builder and entity.root.where:
            present = entity.keys.passing(self._session, present)
        return present

    def _encode(self, ids: Sequence[Id], documents: Mapping[Id, Item]) -> None:
        entity, built = self._entity, self._built
        began = time.monotonic() - self._encoding_seconds
        for place, asked in enumerate(ids):
            if self._documents and entity.batch_size.is_full(self._size, time.monotonic() - began):
                built.postponed += ids[place:]
                break
            document_id = built.stored_ids.get(asked, asked)
            document = documents.get(document_id)
            if built.sources.setdefault(document_id) is not None or document is None:
                continue
            self._documents += 1
            try:
                if isinstance(document_id, str) and MARK in document_id:
                    refuse_bad_bytes(
                        f"its key {':'.join(column.name for column in entity.key.columns)}", document_id
                    )
                source = encode_document(document, entity.transform, entity.most_document_bytes)
                if source and entity.vectors:
                    built.passages[document_id] = passages_of(entity.vectors, source)
            except (Exception, SystemExit) as error:
                self._fail(document_id, error)
            else:
                built.sources[document_id] = source
                self._size += len(source or b"")
        self._encoding_seconds = time.monotonic() - began

    def _fail(self, document_id: Id, error: BaseException) -> None:
        self._built.failed[document_id] = f"cannot be built: {describe(error)}"
