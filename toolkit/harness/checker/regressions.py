"""Notice a document that goes back to an older state, from the stamps in successive sightings of it."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any


class Regressions:
    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        """For each document that went back, how."""
        self._latest: dict[str, dict[Hashable, int]] = defaultdict(dict)
        self._gone: set[str] = set()

    def observe(self, document: str, own_row: Hashable, stamps: Mapping[Any, int] | None) -> None:
        """`stamps` has one for each row that the document shows, and is None if the index lacks it."""
        latest = self._latest[document]
        if stamps is None:
            self._gone.add(document)
            return
        if document in self._gone and own_row in stamps and stamps[own_row] == latest.get(own_row):
            self.found.setdefault(document, f"{document} came back after it had been deleted")
        self._gone.discard(document)
        for row, stamp in stamps.items():
            if stamp < latest.get(row, 0):
                self.found.setdefault(
                    document, f"{document} went back from write {latest[row]} to {stamp} of {row}"
                )
            latest[row] = max(stamp, latest.get(row, 0))

    def forget_sightings(self) -> None:
        self._latest.clear()
        self._gone.clear()
