"""Refresh an index as a fill nears its end, so that little is left for the last refresh."""

from toolkit.background import in_background
from toolkit.search.indexes import Indexes

# The engine writes a segment about three times as fast as it takes documents in.
_SHARE_LEFT = 0.3
_FEWEST_LEFT = 2000
_SMALLEST_SHARE_LEFT = 0.05


class EarlyRefreshes:
    """A refresh keeps one core busy for seconds. These run while the others are still indexing."""

    def __init__(self, indexes: Indexes, index_name: str, documents: int) -> None:
        self._indexes = indexes
        self._index_name = index_name
        self._left = self._left_at_last_refresh = documents
        # Few documents may be large ones.
        self._fewest_left = min(_FEWEST_LEFT, documents * _SMALLEST_SHARE_LEFT)

    def advance(self, documents: int) -> None:
        self._left -= documents
        if self._fewest_left < self._left <= self._left_at_last_refresh * _SHARE_LEFT:
            self._left_at_last_refresh = self._left
            # If it fails, the last refresh only takes longer.
            in_background(self._indexes.refresh, self._index_name)
