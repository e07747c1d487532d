"""How many documents to build at once, so that no batch takes much memory or long."""

import time

_FIRST_IDS = 32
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

    def start(self) -> None:
        self._started = time.monotonic()

    def is_full(self, size: int) -> bool:
        return size > _SLACK * _TARGET_BYTES or time.monotonic() - self._started > _SLACK * self._seconds

    def shrink(self, ids: int, size: int) -> None:
        self.ids = max(ids * _TARGET_BYTES // size, 1)

    def learn(self, ids: int, size: int) -> None:
        seconds = time.monotonic() - self._started
        if size:
            self.shrink(ids, size)
        # A short batch is mostly overhead, and says little of the time that a long one would take.
        if seconds > self._seconds / 4:
            self.ids = max(min(self.ids, int(ids * self._seconds / seconds)), 1)
