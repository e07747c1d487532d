"""What a poller has done: in all, for its log, and for the charts of `status`."""

import logging
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from operator import sub

from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.outbox.activity import add_activity
from toolkit.terminal import counted

log = logging.getLogger(__name__)


@dataclass
class Tally:
    cycles: int = 0
    rows_done: int = 0
    rows_expanded: int = 0
    rows_retrying: int = 0
    rows_parked: int = 0
    documents_indexed: int = 0
    documents_deleted: int = 0

    def __str__(self) -> str:
        return (
            f"Indexed {counted(self.documents_indexed, 'document')} and deleted {self.documents_deleted:,}. "
            f"Outbox rows: {self.rows_done:,} done, {self.rows_expanded:,} expanded, "
            f"{self.rows_retrying:,} to retry, {self.rows_parked:,} parked."
        )


class Activity:
    """Any of the poller's threads may add to it."""

    def __init__(self) -> None:
        self.tally = Tally()
        self._logged = Tally()
        self._unrecorded = Counter[str]()
        self._counting = threading.RLock()

    def add(self, **counts: int) -> None:
        with self._counting:
            for name, count in counts.items():
                setattr(self.tally, name, getattr(self.tally, name) + count)

    def add_documents(self, entity_type: str, indexed: int, deleted: int) -> None:
        with self._counting:
            self.add(documents_indexed=indexed, documents_deleted=deleted)
            self._unrecorded[entity_type] += indexed + deleted

    def log_latest(self) -> None:
        with self._counting:
            earlier, self._logged = self._logged, replace(self.tally, cycles=0)
        if earlier != self._logged:
            log.info(
                "In the last minute: %s",
                Tally(*map(sub, astuple(self._logged), astuple(earlier), strict=True)),
            )

    def record(self, session: Session, lags: Mapping[str, int]) -> None:
        with self._counting:
            documents, self._unrecorded = self._unrecorded, Counter()
        # Without its charts the poller still works, and `doctor` names the missing privilege.
        with suppress(QueryError):
            for name in documents.keys() | lags.keys():
                if documents[name] or lags.get(name):
                    add_activity(session, name, documents[name], lags.get(name, 0))
