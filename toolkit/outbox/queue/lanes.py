"""Read waiting rows, at a cost that does not grow with the backlog.

Rows of one status form lanes, one for each entity type and event type. Each lane is a range of one index, read
from its head; no statement here sorts or skips.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Select, and_, func, select

from toolkit.database.core import phrase
from toolkit.database.session import Session
from toolkit.outbox.migrations import has_lane_index
from toolkit.outbox.rows import DIRECT, PENDING, WAITING, OutboxRow
from toolkit.outbox.statements import Sql, Statement, given, is_among
from toolkit.outbox.tables import LANE_INDEX, ROW_COLUMNS, outbox

BY_LANE = Sql(f"FORCE INDEX ({LANE_INDEX})")
IS_LAZY = func.length(phrase("json_text", outbox.c.entity_ids)) == len("[]")


def select_by_lane(*columns: Any) -> Select[Any]:
    """Its statement takes `lane_hint`, from `Lanes.hint`."""
    return select(*columns).select_from(outbox).with_hint(outbox, "%%(lane_hint)s", "mysql")


_retry_order = phrase("nulls_first", outbox.c.retry_after)
_heads = (
    select_by_lane(outbox.c.entity_type, outbox.c.event_type, outbox.c.id)
    .where(outbox.c.status == given("status"))
    .order_by(outbox.c.entity_type, outbox.c.event_type, _retry_order, outbox.c.id)
    .limit(1)
)
_in_lane = and_(
    outbox.c.status == PENDING,
    outbox.c.entity_type == given("entity_type"),
    outbox.c.event_type == given("event_type"),
)

_FIRST_LANE = Statement(_heads)
_NEXT_LANE = Statement(
    _heads.where(
        phrase(
            "pair_is_above",
            outbox.c.entity_type,
            outbox.c.event_type,
            given("entity_type"),
            given("event_type"),
        )
    )
)
_LOCK_FRESH = Statement(
    select_by_lane(*ROW_COLUMNS)
    .where(_in_lane, outbox.c.retry_after.is_(None), outbox.c.id > given("after"))
    .order_by(phrase("order_after_null", outbox.c.retry_after, outbox.c.id))
    .limit(given("size"))
    .with_for_update(skip_locked=True)
)
_LOCK_DUE = Statement(
    select_by_lane(*ROW_COLUMNS)
    .where(_in_lane, outbox.c.retry_after <= func.now())
    .order_by(_retry_order, outbox.c.id)
    .limit(given("size"))
    .with_for_update(skip_locked=True)
)
_UNTRIED_LAZY_ROWS = Statement(
    select_by_lane(outbox.c.id, outbox.c.metadata).where(
        _in_lane,
        outbox.c.retry_after.is_(None),
        IS_LAZY,
        outbox.c.error.is_(None),
        outbox.c.crashes == 0,
    )
)
_ANY_FRESH_EDIT = Statement(
    select_by_lane(outbox.c.id)
    .where(
        is_among(outbox.c.status, WAITING),
        is_among(outbox.c.entity_type, given("entity_types")),
        outbox.c.event_type == DIRECT,
        outbox.c.retry_after.is_(None),
    )
    .limit(1)
)


class Lane(NamedTuple):
    entity_type: str
    event_type: str
    head_id: int = 0


class Lanes:
    """They can still be read, slowly, if someone has dropped their index."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.is_indexed = has_lane_index(session)
        self.hint = BY_LANE if self.is_indexed else Sql()

    def with_status(self, status: str) -> Iterator[Lane]:
        """Hops from the head of one lane to the head of the next."""
        heads = self._session.rows(_FIRST_LANE(lane_hint=self.hint, status=status))
        while heads:
            lane = Lane(*heads[0])
            yield lane
            heads = self._session.rows(_NEXT_LANE(**self._naming(lane), status=status))

    def lock_fresh(self, lane: Lane, after: int, size: int) -> list[OutboxRow]:
        """The next rows that have never failed, passing over any that another transaction holds."""
        rows = self._session.rows(_LOCK_FRESH(**self._naming(lane), after=after, size=size))
        return list(map(OutboxRow._make, rows))

    def lock_due(self, lane: Lane, size: int) -> list[OutboxRow]:
        """The same for rows whose retry has fallen due."""
        return list(map(OutboxRow._make, self._session.rows(_LOCK_DUE(**self._naming(lane), size=size))))

    def untried_lazy_rows(self, lane: Lane) -> Iterator[tuple[int, str | None]]:
        """The id and metadata of each. The session is busy until the last is read."""
        yield from self._session.stream(_UNTRIED_LAZY_ROWS(**self._naming(lane)))

    def _naming(self, lane: Lane) -> dict[str, str]:
        return {"lane_hint": self.hint, "entity_type": lane.entity_type, "event_type": lane.event_type}


def is_edit_waiting(session: Session, entity_types: Iterable[str]) -> bool:
    """Whether the poller has a fresh edit to take, or in hand."""
    return bool(session.rows(_ANY_FRESH_EDIT(lane_hint=BY_LANE, entity_types=entity_types)))
