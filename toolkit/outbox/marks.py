"""Notes of the outbox's next id at a known moment. Ids are given out in order, so marks date the rows between them."""

from datetime import datetime

from sqlalchemy import case, delete, func, select

from toolkit.database.core import seconds_after
from toolkit.database.session import Session
from toolkit.outbox.statements import Statement, given, upsert
from toolkit.outbox.tables import mark, outbox

MARK_SECONDS = 60

_SECONDS_KEPT = 7 * 24 * 3600

_LATEST_MARK = Statement(
    select(mark.c.next_id, mark.c.seen_at > seconds_after(func.now(), -MARK_SECONDS // 2))
    .order_by(mark.c.seen_at.desc())
    .limit(1)
)
_MARKS_AROUND = Statement(
    select(
        func.max(case((mark.c.next_id <= given("row_id"), mark.c.seen_at))),
        func.min(case((mark.c.next_id > given("row_id"), mark.c.seen_at))),
        func.coalesce(func.max(mark.c.next_id), 0),
    )
)
_ADD_MARK = upsert(mark, {"seen_at": func.now(), "next_id": given("id")})
_FORGET_ALL_MARKS = Statement(delete(mark))
_FORGET_OLD_MARKS = Statement(delete(mark).where(mark.c.seen_at < seconds_after(func.now(), -_SECONDS_KEPT)))


def leave_mark(session: Session) -> None:
    """Does nothing if there is a recent one, or if rows can be dated without marks."""
    if session.dialect.knows_writers_zone:
        return
    latest = session.rows(_LATEST_MARK())
    marked_id, is_recent = latest[0] if latest else (0, False)
    next_id = _next_id(session)
    if marked_id > next_id:
        # The outbox was made anew, and its ids have started again.
        session.execute(_FORGET_ALL_MARKS())
    elif is_recent:
        return
    session.execute(_ADD_MARK(id=next_id))
    session.execute(_FORGET_OLD_MARKS())


def marks_around(session: Session, row_id: int) -> tuple[datetime | None, datetime | None]:
    """The last before the row was written and the first after. Marks of an earlier outbox do not count."""
    ((before, after, marked_id),) = session.rows(_MARKS_AROUND(row_id=row_id))
    if marked_id > row_id and marked_id > _next_id(session):
        return None, None
    return before, after


def _next_id(session: Session) -> int:
    """MAX(id) would fall when rows are pruned, and miss those that are not committed yet."""
    stamp = session.table_stamps([outbox.name]).get(outbox.name)
    return stamp.next_id if stamp and stamp.next_id else 1
