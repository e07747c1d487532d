"""Take the next batch of rows, at a cost that does not grow with the backlog.

Pending rows form lanes, one for each entity type and event type. Each lane is a range of one index, read
from its head; no query here sorts or skips.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.database.sql import literal, row_of
from toolkit.outbox.migrations import has_lane_index
from toolkit.outbox.notes import crashes_noted
from toolkit.outbox.rows import DIRECT, IDS_PER_ROW, ROW_COLUMNS, OutboxRow
from toolkit.outbox.settle import change_rows
from toolkit.outbox.tables import LANE_INDEX

CRASHES_BEFORE_ISOLATION = 2

_DIRECT_IDS_PER_CLAIM = 20_000
_BACKGROUND_SHARE = 10
_TURNS_AFTER_AN_EDIT = 20
_FIRST_PAGE = 24
_RETRIES_PER_LANE = 200


class Lane(NamedTuple):
    entity_type: str
    event_type: str
    head_id: int

    @property
    def condition(self) -> str:
        return (
            f"status = 'pending' AND entity_type = {literal(self.entity_type)} "
            f"AND event_type = {literal(self.event_type)}"
        )


def outbox_by_lane(is_indexed: bool) -> str:
    return "reindex_outbox" + (f" FORCE INDEX ({LANE_INDEX})" if is_indexed else "")


def lanes_of(session: Session, outbox: str, status: str = "pending") -> Iterator[Lane]:
    """Hops from the head of one lane to the head of the next."""
    after = "TRUE"
    while rows := session.rows(
        f"SELECT entity_type, event_type, id FROM {outbox} WHERE status = '{status}' AND ({after}) "
        "ORDER BY entity_type, event_type, retry_after, id LIMIT 1"
    ):
        yield (lane := Lane(*rows[0]))
        entity_type, event_type = literal(lane.entity_type), literal(lane.event_type)
        after = f"entity_type > {entity_type} OR (entity_type = {entity_type} AND event_type > {event_type})"


@dataclass
class _Budget:
    """Hands out rows until their ids add up to the budget."""

    rows: Iterator[OutboxRow]
    ids: int

    def take(self, count: int) -> list[OutboxRow]:
        taken: list[OutboxRow] = []
        while len(taken) < count and self.ids > 0 and (row := next(self.rows, None)):
            taken.append(row)
            self.ids -= row.weight
        return taken


class Claimer:
    def __init__(self, session: Session, batch: int, cascade_ids: int) -> None:
        self._session = session
        self._batch = batch
        self._cascade_ids = cascade_ids
        self._turn = 0
        self._edited_turn = -_TURNS_AFTER_AN_EDIT
        self.is_indexed = has_lane_index(session)
        self._outbox = outbox_by_lane(self.is_indexed)

    def claim(self, is_wanted: Callable[[str], bool] = lambda entity_type: True) -> list[OutboxRow]:
        """Rows now `processing`, direct edits first. The claim is committed on return."""
        lanes = [lane for lane in lanes_of(self._session, self._outbox) if is_wanted(lane.entity_type)]
        if not lanes:
            return []
        self._turn += 1
        with self._session.transaction():
            rows = self._isolate_suspects(self._choose(lanes))
            ids = [row.id for row in rows]
            change_rows(self._session, ids, "pending", "status = 'processing', locked_at = NOW()")
        return rows

    def _choose(self, lanes: list[Lane]) -> list[OutboxRow]:
        lanes.sort(key=lambda lane: lane.head_id)
        edits = [self._fresh(lane) for lane in lanes if lane.event_type == DIRECT]
        others = deque(self._fresh(lane) for lane in lanes if lane.event_type != DIRECT)
        others.extend(self._due(lane) for lane in lanes)
        others.rotate(1 - self._turn)
        # Edits wait for the cycle in progress, so while they are coming in a cycle is one short request.
        # With two at once, the engine has one of them write out a segment at each refresh, and edits stall.
        self._edited_turn = self._turn if edits else self._edited_turn
        is_busy = self._turn - self._edited_turn < _TURNS_AFTER_AN_EDIT
        background = _Budget(
            _in_turns(others), min(self._cascade_ids, IDS_PER_ROW) if is_busy else self._cascade_ids
        )
        # A batch too small to have a tenth gives up one row in every tenth claim instead.
        reserved = background.take(self._batch // _BACKGROUND_SHARE or self._turn % _BACKGROUND_SHARE == 0)
        direct = _Budget(_in_turns(edits), _DIRECT_IDS_PER_CLAIM).take(self._batch - len(reserved))
        return list(chain(direct, reserved, background.take(self._batch - len(reserved) - len(direct))))

    def _isolate_suspects(self, rows: list[OutboxRow]) -> list[OutboxRow]:
        """A row that workers keep dying on is claimed alone, so that the next death is plainly its own."""
        suspects = [row for row in rows if row.error and crashes_noted(row.error) >= CRASHES_BEFORE_ISOLATION]
        if not suspects:
            return rows
        suspect_ids = {row.id for row in suspects}
        others = [row for row in rows if row.id not in suspect_ids]
        # The others go first after a restart; the most suspect row goes last.
        if others and self._turn % 2:
            return others
        return [min(suspects, key=lambda row: crashes_noted(row.error))]

    def _fresh(self, lane: Lane) -> Iterator[OutboxRow]:
        after, size = 0, min(_FIRST_PAGE, self._batch)
        while True:
            page = self._lock(f"{lane.condition} AND retry_after IS NULL AND id > {after}", "id", size)
            yield from page
            if len(page) < size:
                return
            has_long_rows = page[-1].weight > _FIRST_PAGE
            after, size = page[-1].id, size if has_long_rows else min(size * 7, self._batch)

    def _due(self, lane: Lane) -> Iterator[OutboxRow]:
        due = f"{lane.condition} AND retry_after <= NOW()"
        yield from self._lock(due, "retry_after, id", min(self._batch, _RETRIES_PER_LANE))

    def _lock(self, condition: str, order: str, limit: int) -> list[OutboxRow]:
        """Naming a column in `order` that `condition` holds to NULL would make the server sort the lane."""
        rows = self._session.rows(
            f"SELECT {ROW_COLUMNS} FROM {self._outbox} WHERE {condition} "
            f"ORDER BY {order} LIMIT {limit} FOR UPDATE SKIP LOCKED"
        )
        return list(map(OutboxRow._make, rows))


def _in_turns(lanes: Iterable[Iterator[OutboxRow]]) -> Iterator[OutboxRow]:
    waiting = deque(lanes)
    while waiting:
        lane = waiting.popleft()
        if row := next(lane, None):
            yield row
            waiting.append(lane)


def is_edit_waiting(session: Session, entity_types: Iterable[str]) -> bool:
    """Whether the poller has a fresh direct edit to take, or in hand."""
    return bool(
        session.rows(
            f"SELECT 1 FROM {outbox_by_lane(True)} WHERE status IN ('pending', 'processing') "
            f"AND entity_type IN {row_of(map(literal, entity_types))} AND event_type = '{DIRECT}' "
            "AND retry_after IS NULL LIMIT 1"
        )
    )


def waiting_lazy_rows(
    session: Session, entity_type: str, event_type: str
) -> Iterator[tuple[int, str | None]]:
    """The id and metadata of each that has not been tried. The session is busy until the last is read."""
    lane = Lane(entity_type, event_type, 0)
    yield from session.stream(
        f"SELECT id, metadata FROM {outbox_by_lane(has_lane_index(session))} "
        f"WHERE {lane.condition} AND retry_after IS NULL AND LENGTH(entity_ids) = 2 AND error IS NULL"
    )
