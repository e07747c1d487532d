"""How far the pollers have come through the rows up to some id."""

from collections.abc import Iterable

from sqlalchemy import and_, func, or_, select

from toolkit.database.session import Session
from toolkit.database.sql import Row
from toolkit.outbox.notes import BROKEN_GROUP
from toolkit.outbox.queue.lanes import BY_LANE, IS_LAZY, select_by_lane
from toolkit.outbox.rows import DIRECT, PENDING, PROCESSING
from toolkit.outbox.statements import Statement, given, is_among
from toolkit.outbox.tables import outbox

_NEWEST_ID = Statement(select(func.coalesce(func.max(outbox.c.id), 0)))
_is_expanded_cascade = and_(outbox.c.event_type != DIRECT, ~IS_LAZY)
# It is one statement, so that a row cannot move from one status to another between two looks.
_ANY_ROW = Statement(
    select_by_lane(outbox.c.id, outbox.c.entity_type)
    .where(
        is_among(outbox.c.status, given("statuses")),
        is_among(outbox.c.entity_type, given("entity_types")),
        outbox.c.id <= given("last_child"),
        or_(outbox.c.id <= given("last"), _is_expanded_cascade),
    )
    .limit(1)
)
_any_pending = select(outbox.c.id).where(outbox.c.status == PENDING).order_by(outbox.c.entity_type).limit(1)
_GLANCE = Statement(select(select(func.max(outbox.c.id)).scalar_subquery(), _any_pending.scalar_subquery()))
_OWNERS_AT_WORK = Statement(
    select(outbox.c.claimed_by)
    .distinct()
    .where(
        outbox.c.status == PROCESSING,
        outbox.c.entity_type == given("entity_type"),
        outbox.c.claimed_by.is_not(None),
        func.coalesce(outbox.c.error, "").not_like(f"{BROKEN_GROUP}%"),
    )
)


def newest_id(session: Session) -> int:
    """No row that has been committed has a higher one."""
    return int(session.value(_NEWEST_ID()))


def glance(session: Session) -> Row:
    """It nearly always changes when a row is queued, even one that commits after a later one."""
    return session.rows(_GLANCE())[0]


def any_row(
    session: Session, statuses: Iterable[str], entity_types: Iterable[str], last: int, last_child: int
) -> tuple[int, str] | None:
    """The id and type of a row up to `last`, or of a cascade's row of ids up to `last_child`."""
    rows = session.rows(
        _ANY_ROW(
            lane_hint=BY_LANE, statuses=statuses, entity_types=entity_types, last=last, last_child=last_child
        )
    )
    return (rows[0][0], rows[0][1]) if rows else None


def owners_at_work(session: Session, entity_type: str) -> list[int]:
    return [owner for (owner,) in session.rows(_OWNERS_AT_WORK(entity_type=entity_type))]
