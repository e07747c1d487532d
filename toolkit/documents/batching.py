"""How many documents to build at once, so that no batch takes much memory or long."""

import time

_FIRST_IDS = 32
_NO_CEILING = 2**30
_TARGET_BYTES = 4 * 2**20
_TARGET_SECONDS = 1.0
# A batch is broken off only well past its target, because what it has fetched by then is wasted.
_SLACK = 3

MOST_FETCHED_BYTES = 16 * 2**20
"""From one table, for a batch of several documents."""


class BatchSize:
    """It follows the documents that were built last."""

    def __init__(self, gc_deletes: float) -> None:
        self.ids = _FIRST_IDS
        # A batch that outlives half of gc_deletes is void.
        self._seconds = min(_TARGET_SECONDS, gc_deletes / 4 / _SLACK)
        self._started = 0.0
        self._ceiling = _NO_CEILING

    def start(self) -> None:
        self._started = time.monotonic()

    def is_full(self, size: int) -> bool:
        return size > _SLACK * _TARGET_BYTES or time.monotonic() - self._started > _SLACK * self._seconds

    def shrink(self, ids: int, size: int) -> None:
        """That many documents were found to be too large to fetch."""
        self.ids = self._ceiling = _fitting(ids, size)

    def learn(self, ids: int, size: int) -> None:
        seconds = time.monotonic() - self._started
        # After a shrink it grows by steps, or a few small documents would send it back into the large ones.
        self._ceiling = min(self._ceiling * 2, _NO_CEILING)
        if size:
            self.ids = min(_fitting(ids, size), self._ceiling)
        # A short batch is mostly overhead, and says little of the time that a long one would take.
        if seconds > self._seconds / 4:
            self.ids = max(min(self.ids, int(ids * self._seconds / seconds)), 1)


def _fitting(ids: int, size: int) -> int:
    return max(ids * _TARGET_BYTES // size, 1)
