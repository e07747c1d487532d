"""Wait until everything that has been committed can be searched.

Ids are not in commit order, so no id proves that the rows below it are done. But every row that is committed now
has an id up to the newest, and only so many can join them. Once those are done, the rows that their cascades
expanded into have all been written, and the newest id bounds these too. Later writes are not waited for.
"""

import time
from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from toolkit.backoff import backoff_seconds
from toolkit.config import Config, Duration
from toolkit.config.durations import format_duration
from toolkit.database.session import Database, Session
from toolkit.errors import Outage, Parked, TimedOut
from toolkit.outbox.heartbeat import read_pollers
from toolkit.outbox.migrations import require_format
from toolkit.outbox.pauses import paused_entities
from toolkit.outbox.reports.progress import any_row, newest_id
from toolkit.outbox.rows import PARKED, WAITING
from toolkit.outbox.verification import read_record
from toolkit.search.client import SearchClient
from toolkit.search.indexes import Indexes

_SHORTEST_REST, _LONGEST_REST = 0.005, 0.5
_REST_PER_SECOND_WAITED = 0.02
_SHORTEST_REPLY_WAIT = 2


class Wait:
    def __init__(self, config: Config, names: Sequence[str], timeout: float) -> None:
        self._config = config
        self._names = names
        self._timeout = timeout
        self._reply_wait = Duration(max(timeout, _SHORTEST_REPLY_WAIT))
        self._started = time.monotonic()
        self._last: int | None = None

    def run(self) -> None:
        """An outage of either server is waited out, for as long as there is time."""
        failures = 0
        while True:
            try:
                return self._try()
            except Outage as outage:
                if self._is_out_of_time:
                    raise TimedOut(f"{self._gave_up} {outage}") from None
                failures += 1
                time.sleep(backoff_seconds(failures, _LONGEST_REST))

    def _try(self) -> None:
        with Database(self._config.database).connect(self._reply_wait) as session:
            require_format(session)
            if self._last is None:
                self._last = newest_id(session)
            self._await_rows(session, self._last, self._last)
            last_child = newest_id(session)
            self._await_rows(session, self._last, last_child)
            self._await_fills(session)
            parked = any_row(session, [PARKED], self._names, self._last, last_child)
        with closing(SearchClient(replace(self._config.search, timeout=self._reply_wait))) as client:
            aliases = ",".join(map(self._config.read_alias, self._names))
            Indexes(client).refresh(aliases, wait=self._reply_wait)
        if parked:
            row_id, name = parked
            raise Parked(f"A change to {name} is parked, in row {row_id}. See `toolkit deadletters`.")

    def _await_rows(self, session: Session, last: int, last_child: int) -> None:
        while waiting := any_row(session, WAITING, self._names, last, last_child):
            if self._is_out_of_time:
                raise TimedOut(f"{self._gave_up} {self._why_waiting(session, *waiting)}")
            self._rest()

    def _await_fills(self, session: Session) -> None:
        """The rows that were there before capture began have no signal."""
        for name in self._names:
            while read_record(session, name).needs_fill:
                if self._is_out_of_time:
                    raise TimedOut(f"{self._gave_up} {name} has not been filled. Run `toolkit backfill`.")
                self._rest()

    def _why_waiting(self, session: Session, row_id: int, name: str) -> str:
        if name in paused_entities(session):
            return f"{name} is paused. Run `toolkit resume`."
        if not read_pollers(session, self._config.poller).is_lock_taken:
            return "No poller is running. Start `toolkit poll`."
        return f"Row {row_id} of {name} is still waiting. See `toolkit status`."

    def _rest(self) -> None:
        waited = time.monotonic() - self._started
        time.sleep(min(max(waited * _REST_PER_SECOND_WAITED, _SHORTEST_REST), _LONGEST_REST))

    @property
    def _is_out_of_time(self) -> bool:
        return time.monotonic() - self._started >= self._timeout

    @property
    def _gave_up(self) -> str:
        return f"Not everything is searchable after {format_duration(self._timeout)}."
