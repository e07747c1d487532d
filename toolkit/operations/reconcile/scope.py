"""Which documents a comparison looks at, from the database's side and from the index's."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.documents.read.keys import EVERY_KEY, KeyRange
from toolkit.errors import ConfigError
from toolkit.operations.ranges.work import Part
from toolkit.operations.ranges.workers import Workers
from toolkit.search.client import SearchClient
from toolkit.search.reading import scan_ids
from toolkit.sync.pipeline import BATCH_IDS


@dataclass(frozen=True)
class Scope:
    """Both bounds are included. An _id that cannot be a key is in no range."""

    first: Id | None = None
    last: Id | None = None
    sample: int | None = None
    """This many at random, from each side."""

    @classmethod
    def parse(
        cls, session: Session, entity: Entity, first: str | None, last: str | None, sample: int | None
    ) -> Self:
        """From what a person typed. A range that is back to front would pass for a clean one."""
        low, high = (None if bound is None else entity.parse_id(bound) for bound in (first, last))
        scope = cls(low, high, sample)
        if low is not None and not scope._within(session, entity, [str(low)]):
            raise ConfigError(f"The range is empty: {first!r} comes after {last!r}.")
        return scope

    @property
    def range(self) -> KeyRange:
        return KeyRange(self.first, self.last)

    def count(self, session: Session, entity: Entity) -> int:
        rows = entity.keys.count(session, self.range)
        return min(rows, self.sample or rows)

    def parts(
        self, session: Session, entity: Entity, workers: Workers, outage_seconds: float
    ) -> Iterator[Part]:
        if self.sample is not None:
            return chunked(
                entity.keys.sample(session, self.sample, self.range), workers.range_size(self.sample)
            )
        size = workers.range_size(entity.keys.estimate(session, self.range))
        return entity.keys.split(session, size, self.range, outage_seconds=outage_seconds)

    def index_ids(
        self, client: SearchClient, index: str, size: int, session: Session, entity: Entity
    ) -> Iterator[Sequence[Id]]:
        """Ids that an index of `size` documents may hold."""
        first, last = self.first, self.last
        if self.sample is None and isinstance(first, int) and isinstance(last, int) and last - first < size:
            # Asking for each number of a short range is quicker than a scan.
            yield from chunked(range(first, last + 1), BATCH_IDS)
            return
        with closing(scan_ids(client, index, shuffled=self.sample is not None)) as pages:
            ids = chain.from_iterable(self._within(session, entity, page) for page in pages)
            yield from chunked(islice(ids, self.sample), BATCH_IDS)

    def _within(self, session: Session, entity: Entity, page: list[str]) -> list[Id]:
        ids = [document_id(entity, text) for text in page]
        if self.range == EVERY_KEY:
            return ids
        return entity.keys.in_range(session, list(filter(entity.is_key, ids)), self.range)


def document_id(entity: Entity, text: str) -> Id:
    """The key that an _id spells, or else the text itself: "007" is another document than 7."""
    parsed = entity.key.parse(text)
    return parsed if parsed is not None and str(parsed) == text else text
