"""Give a built batch its vectors, after its snapshot has closed. Only text that no index holds is embedded."""

import threading
import time
from array import array
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.built import Built
from toolkit.documents.model.ids import Id, chunked
from toolkit.documents.steps.vectors import Vector, attach, checked, origin_field, stored_vectors
from toolkit.errors import BrokenEntity, Outage, describe
from toolkit.search.reading import fetch, fetch_by_value
from toolkit.search.sifting import sift

_TEXTS_PER_CALL = 64
_CHARACTERS_PER_CALL = 200_000
_DOCUMENTS_PER_READ = 500
# After this, the rest of a batch is postponed, so that what has been embedded is stored and can be searched.
_MOST_SECONDS = 5
_MOST_RECENT_NUMBERS = 2_000_000
_MOST_NUMBERS_IN_A_BATCH = 500_000


class _Recent:
    """The latest vectors, for a batch that is built again and for text that no refresh has shown yet."""

    def __init__(self) -> None:
        self._vectors: OrderedDict[str, array[float]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, digest: str) -> list[float] | None:
        numbers = self._vectors.get(digest)
        return None if numbers is None else numbers.tolist()

    def add(self, digest: str, numbers: list[float]) -> None:
        with self._lock:
            self._vectors[digest] = array("d", numbers)
            while len(self._vectors) * len(numbers) > _MOST_RECENT_NUMBERS:
                self._vectors.popitem(last=False)


_RECENT = _Recent()


@dataclass
class Unembedded:
    """Documents that have been taken out of the batch, and are neither done nor failed."""

    ids: set[Id] = field(default_factory=set)
    outage: Outage | None = None
    """With none, there was only no time or room for them."""


class Embedding:
    def __init__(self, deployment: Deployment, entity: Entity, built: Built, written_index: str) -> None:
        self._deployment = deployment
        self._entity = entity
        self._built = built
        self._written_index = written_index
        self._known: dict[str, list[float]] = {}
        self._refused: dict[str, str] = {}
        self._last_error: Exception | None = None
        self._left = Unembedded()

    def run(self) -> Unembedded:
        built = self._built
        ids = [each for each in built.passages if built.sources.get(each)]
        room = max(
            _MOST_NUMBERS_IN_A_BATCH // sum(each.embedder.dimensions for each in self._entity.vectors), 1
        )
        self._reuse(ids[:room])
        deadline = time.monotonic() + min(_MOST_SECONDS, self._deployment.config.search.gc_deletes / 8)
        for some in chunked(self._lacking(ids[:room]), _TEXTS_PER_CALL):
            for vector in self._entity.vectors:
                self._embed(vector, self._unknown_texts(some, vector))
            if self._left.outage or time.monotonic() > deadline:
                break
        for document_id in ids:
            self._finish(document_id)
        return self._left

    def _lacking(self, ids: Sequence[Id]) -> list[Id]:
        passages = self._built.passages
        return [
            each
            for each in ids
            if any(one.digest and one.digest not in self._known for one in passages[each])
        ]

    def _unknown_texts(self, ids: Sequence[Id], vector: Vector) -> dict[str, str]:
        return {
            digest: text
            for each in ids
            for name, text, digest in self._built.passages[each]
            if name == vector.name and digest and digest not in self._known and digest not in self._refused
        }

    def _reuse(self, ids: Sequence[Id]) -> None:
        """From this process, then from the document as it is stored, then from any other with the same text."""
        vectors, search = self._entity.vectors, self._deployment.search
        for digest in (digest for vector in vectors for digest in self._unknown_texts(ids, vector)):
            numbers = _RECENT.get(digest)
            if numbers:
                self._known[digest] = numbers
        live = self._deployment.indexes.find(self._entity.index) if self._lacking(ids) else None
        names = [vector.name for vector in vectors]
        for index in dict.fromkeys([live.name if live else self._written_index, self._written_index]):
            for some in chunked(self._lacking(ids), _DOCUMENTS_PER_READ):
                for stored in fetch(search, index, some):
                    self._known |= stored_vectors(stored.source or b"{}", names)
                for vector in vectors:
                    digests = list(self._unknown_texts(some, vector))
                    for source in (
                        fetch_by_value(search, index, f"{origin_field(vector.name)}.text", digests)
                        if digests
                        else ()
                    ):
                        self._known |= stored_vectors(source, names)

    def _embed(self, vector: Vector, texts: dict[str, str]) -> None:
        def send(digests: list[str]) -> list[str]:
            embedded = self._call(vector, [texts[digest] for digest in digests])
            if embedded is None:
                return digests
            for digest, answer in zip(digests, embedded, strict=True):
                try:
                    self._known[digest] = checked(answer, vector.embedder.dimensions)
                    _RECENT.add(digest, self._known[digest])
                except ValueError as error:
                    self._refused[digest] = str(error)
            return []

        def embedder_works(_: str) -> bool:
            error = self._last_error
            is_working = not _is_busy_or_away(error) and self._call(vector, ["test"]) is not None
            self._last_error = error
            return is_working

        for digests in _calls(texts):
            left = send(digests)
            blamed, waiting = sift(left, send, embedder_works) if left else ([], [])
            reason = describe(self._last_error or Exception())[:500]
            self._refused |= dict.fromkeys(blamed, f"the embedder refuses this text alone: {reason}")
            if waiting:
                self._left.outage = Outage(
                    f"The embedder of {self._entity.name}.{vector.name} is failing: {reason}"
                )
                return

    def _call(self, vector: Vector, texts: list[str]) -> list[object] | None:
        try:
            embedded = list(vector.embedder.load()(texts))
            if len(embedded) != len(texts):
                raise ValueError(f"it gave {len(embedded)} vectors for {len(texts)} texts")
        except BrokenEntity:
            raise
        except Exception as error:
            self._last_error = error
            return None
        return embedded

    def _finish(self, document_id: Id) -> None:
        built = self._built
        source = built.sources.pop(document_id)
        assert source
        found = []
        for passage in built.passages[document_id]:
            if passage.digest in self._refused:
                built.failed[document_id] = (
                    f"its {passage.vector} cannot be made: {self._refused[passage.digest]}"
                )
                return
            if passage.digest in self._known:
                found.append((passage, self._known[passage.digest]))
            elif passage.digest:
                self._left.ids.add(document_id)
                return
        built.sources[document_id] = attach(source, found)


def _calls(texts: dict[str, str]) -> list[list[str]]:
    calls: list[list[str]] = []
    room = 0
    for digest, text in texts.items():
        if len(text) > room:
            calls.append([])
            room = _CHARACTERS_PER_CALL
        calls[-1].append(digest)
        room -= len(text)
    return calls


def _is_busy_or_away(error: Exception | None) -> bool:
    """A rate limit may let a short text pass and refuse a long one, which is no fault of the long one."""
    holders = (error, getattr(error, "response", None))
    statuses = {
        getattr(holder, name, None) == 429 for holder in holders for name in ("status", "status_code")
    }
    return True in statuses or isinstance(error, ConnectionError)
