"""Take the next batch of rows: offer the outbox's lanes to `fairness`, and claim what it chooses."""

from collections.abc import Callable, Iterator

from toolkit.database.session import Session
from toolkit.outbox.queue.lanes import Lane, Lanes
from toolkit.outbox.queue.moves import CLAIM, move
from toolkit.outbox.rows import DIRECT, PENDING, OutboxRow
from toolkit.poller.fairness import Turn, choose, is_suspect, isolate_suspects

_FIRST_PAGE = 24
_PAGE_GROWTH = 7
_RETRIES_PER_LANE = 200


class Claimer:
    def __init__(self, session: Session, owner: int, batch: int, cascade_ids: int) -> None:
        self._session = session
        self._owner = owner
        self._batch = batch
        self._cascade_ids = cascade_ids
        self._turn = Turn()
        self.lanes = Lanes(session)
        self.has_met_suspects = False
        """The latest claim came upon rows that workers keep dying on, whether or not it took one."""

    def claim(self, is_wanted: Callable[[Lane], bool] = lambda lane: True) -> list[OutboxRow]:
        """Rows now `processing`, edits first. The claim is committed on return."""
        lanes = list(filter(is_wanted, self.lanes.with_status(PENDING)))
        if not lanes:
            return []
        lanes.sort(key=lambda lane: lane.head_id)
        self._turn = self._turn.next(has_edits=any(lane.event_type == DIRECT for lane in lanes))
        with self._session.transaction():
            chosen = self._choose(lanes)
            self.has_met_suspects = any(map(is_suspect, chosen))
            rows = isolate_suspects(chosen, self._turn)
            move(self._session, CLAIM, [row.id for row in rows], owner=self._owner)
        return rows

    def _choose(self, lanes: list[Lane]) -> list[OutboxRow]:
        edits = [self._fresh(lane) for lane in lanes if lane.event_type == DIRECT]
        cascades = [self._fresh(lane) for lane in lanes if lane.event_type != DIRECT]
        retries = [self._due(lane) for lane in lanes]
        return choose(edits, [*cascades, *retries], self._turn, self._batch, self._cascade_ids)

    def _fresh(self, lane: Lane) -> Iterator[OutboxRow]:
        """Pages start small, because every row that is read is locked, whether or not it is chosen."""
        after, size = 0, min(_FIRST_PAGE, self._batch)
        while True:
            page = self.lanes.lock_fresh(lane, after, size)
            yield from page
            if len(page) < size:
                return
            after = page[-1].id
            has_short_rows = page[-1].weight <= _FIRST_PAGE
            if has_short_rows:
                size = min(size * _PAGE_GROWTH, self._batch)

    def _due(self, lane: Lane) -> Iterator[OutboxRow]:
        yield from self.lanes.lock_due(lane, min(self._batch, _RETRIES_PER_LANE))
