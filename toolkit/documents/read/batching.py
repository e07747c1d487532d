"""How many documents to build at once, so that no batch takes much memory or long."""

from collections.abc import Sequence

from toolkit.documents.model.ids import Id

MOST_FETCHED_BYTES = 16 * 2**20
"""From one table, for a batch of several documents."""

_FIRST_IDS = 32
_NO_CEILING = 2**30
_TARGET_BYTES = 4 * 2**20
_TARGET_ENCODING_SECONDS = 1.0
# A batch is broken off only well past its target, because what it has fetched by then is wasted.
_SLACK = 3
_STRETCH = 1.25


class BatchSize:
    """It follows the documents that were built last."""

    def __init__(self, gc_deletes: float) -> None:
        self.ids = _FIRST_IDS
        self._ceiling = _NO_CEILING
        # A batch that outlives half of gc_deletes is void.
        self._most_seconds = gc_deletes / 8
        self._encoding_seconds = min(_TARGET_ENCODING_SECONDS, self._most_seconds / _SLACK)

    def split(self, ids: Sequence[Id]) -> tuple[Sequence[Id], Sequence[Id]]:
        """As many as documents like the latest ones allow in one batch, and the rest."""
        # A short rest would cost as many queries as a whole batch.
        taken = len(ids) if len(ids) <= self.ids * _STRETCH else self.ids
        return ids[:taken], ids[taken:]

    def is_full(self, size: int, encoding_seconds: float) -> bool:
        return size > _SLACK * _TARGET_BYTES or encoding_seconds > self._most_seconds

    def shrink(self, ids: int, size: int) -> None:
        """That many documents were found to be too large to fetch."""
        self.ids = self._ceiling = max(ids * _TARGET_BYTES // size, 1)

    def learn(self, ids: int, size: int, seconds: float, encoding_seconds: float) -> None:
        """Reading gets far longer than encoding, because a slow query may be as slow for one document."""
        # After a shrink it grows by steps, or a few small documents would send it back into the large ones.
        self._ceiling = min(self._ceiling * 2, _NO_CEILING)
        if size:
            excess = max(
                size / _TARGET_BYTES,
                encoding_seconds / self._encoding_seconds,
                # A short batch is mostly overhead, and says little of the time that a long one would take.
                seconds / self._most_seconds if seconds > self._most_seconds / 4 else 0,
            )
            self.ids = max(min(int(ids / excess), self._ceiling), 1)
