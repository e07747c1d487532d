"""Which documents a comparison looks at, from the database's side and from the index's."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

from toolkit.database.session import Session
from toolkit.database.sql import all_of
from toolkit.documents.entity import Entity
from toolkit.documents.ids import Id, chunked, parse_key
from toolkit.errors import ConfigError
from toolkit.search.client import SearchClient
from toolkit.search.reading import scan_ids
from toolkit.sync import BATCH_IDS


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

    def count(self, session: Session, entity: Entity) -> int:
        rows = int(session.value(f"SELECT COUNT(*) FROM {self._rows(entity)}"))
        return min(rows, self.sample or rows)

    def database_ids(self, session: Session, entity: Entity, outage_seconds: float) -> Iterator[list[Id]]:
        if self.sample is None:
            return entity.scan_ids(session, BATCH_IDS, self.first, self.last, outage_seconds=outage_seconds)
        key = entity.key.as_key(entity.key.sql)
        rows = session.rows(f"SELECT {key} FROM {self._rows(entity)} ORDER BY RAND() LIMIT {self.sample}")
        return chunked(sorted(row[0] for row in rows), BATCH_IDS)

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
        if self.first is None and self.last is None:
            return ids
        keys = [each for each in ids if entity.is_key(each)]
        # The server decides, because text is ordered by the key's collation.
        tests = (all_of(self._bounds(entity, entity.key.key_literal(each))) for each in keys)
        answers = (
            answer for some in chunked(tests, 500) for answer in session.rows(f"SELECT {', '.join(some)}")[0]
        )
        return [each for each, is_within in zip(keys, answers, strict=True) if is_within]

    def _rows(self, entity: Entity) -> str:
        wanted = all_of([*self._bounds(entity, entity.key.sql), entity.root.where_sql])
        return f"{entity.root.table.sql} WHERE {wanted}"

    def _bounds(self, entity: Entity, subject: str) -> list[str]:
        bounds = ((">=", self.first), ("<=", self.last))
        return [
            f"{subject} {test} {entity.key.key_literal(bound)}" for test, bound in bounds if bound is not None
        ]


def document_id(entity: Entity, text: str) -> Id:
    """The key that an _id spells, or else the text itself: "007" is another document than 7."""
    parsed = parse_key(entity.key, text)
    return parsed if parsed is not None and str(parsed) == text else text
