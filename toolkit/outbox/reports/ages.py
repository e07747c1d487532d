"""How old an outbox row really is.

On MariaDB and MySQL, `created_at` is in its writer's time zone, which nothing records. But ids are given out in
order, so marks of the next id bound the moment of each INSERT; and every zone is a whole number of quarter hours
from UTC.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import func, select

from toolkit.database.core import seconds_between
from toolkit.database.session import Session
from toolkit.outbox.marks import marks_around
from toolkit.outbox.rows import DIRECT
from toolkit.outbox.statements import Statement, given
from toolkit.outbox.tables import mark, outbox

_LONG_AGO = datetime(1970, 1, 1)
_ZONES = [timedelta(minutes=15 * quarters) for quarters in range(-12 * 4, 14 * 4 + 1)]
# created_at is when the writer's statement began, which may be a while before it took its id.
_SLOW_STATEMENT = timedelta(minutes=2)

_is_the_row = outbox.c.id == given("row_id")
_recent = (
    select(outbox.c.id, outbox.c.created_at, outbox.c.event_type)
    .where(outbox.c.id < select(mark.c.next_id).where(mark.c.seen_at == given("marked_at")).scalar_subquery())
    .order_by(outbox.c.id.desc())
    .limit(1000)
    .subquery("recent")
)

_SECONDS_OVERDUE = Statement(select(seconds_between(outbox.c.retry_after, func.now())).where(_is_the_row))
_NOW_AND_CREATED_AT = Statement(select(func.now(), outbox.c.created_at).where(_is_the_row))
# The poller writes the children of a cascade in UTC, whatever the application's zone, so only an edit tells.
_LAST_EDIT_BEFORE_MARK = Statement(
    select(_recent.c.id, _recent.c.created_at)
    .where(_recent.c.event_type == DIRECT)
    .order_by(_recent.c.id.desc())
    .limit(1)
)


class Age(NamedTuple):
    seconds: int
    is_estimate: bool = False
    """The marks around the row are too far apart to settle its writer's time zone."""


class _Window(NamedTuple):
    opens: datetime
    closes: datetime

    def zones(self, created_at: datetime) -> list[timedelta]:
        """Those that put the row inside, beginning with the one that makes it youngest."""
        return [zone for zone in _ZONES if self.opens - _SLOW_STATEMENT <= created_at - zone <= self.closes]


def waiting_time(session: Session, row_id: int) -> Age:
    """A row that is to be retried waits only from when it falls due."""
    overdue = session.value(_SECONDS_OVERDUE(row_id=row_id))
    return age_of(session, row_id) if overdue is None else Age(max(overdue, 0))


def age_of(session: Session, row_id: int) -> Age:
    """Zero if the row has gone."""
    rows = session.rows(_NOW_AND_CREATED_AT(row_id=row_id))
    if not rows:
        return Age(0)
    now, created_at = rows[0]
    if session.dialect.knows_writers_zone:
        return Age(max(int((now - created_at).total_seconds()), 0))
    window = _window(session, row_id, now)
    zones = window.zones(created_at) if _is_plausible(created_at) else []
    if zones:
        written_at = created_at - (zones[0] if len(zones) == 1 else _likeliest(session, zones, window, now))
    else:
        written_at = window.closes
    return Age(int((now - max(written_at, window.opens)).total_seconds()), len(zones) != 1)


def _is_plausible(created_at: object) -> bool:
    """A zero date arrives as text, and the ends of the calendar leave no room for arithmetic."""
    return isinstance(created_at, datetime) and 1970 <= created_at.year < 9999


def _window(session: Session, row_id: int, now: datetime) -> _Window:
    opens, closes = marks_around(session, row_id)
    closes = min(closes or now, now)
    return _Window(min(opens or _LONG_AGO, closes), closes)


def _likeliest(session: Session, zones: list[timedelta], window: _Window, now: datetime) -> timedelta:
    """The zone of the last row that can be dated, else the server's, else the one that claims least."""
    for row_id, created_at in session.rows(_LAST_EDIT_BEFORE_MARK(marked_at=window.opens)):
        known = _window(session, row_id, now).zones(created_at) if _is_plausible(created_at) else []
        if len(known) == 1 and known[0] in zones:
            return known[0]
    server_now = session.in_server_zone(now)
    return next((zone for zone in zones if now + zone == server_now), zones[0])
