"""How old an outbox row really is.

`created_at` is in its writer's time zone, which nothing records. But ids are given out in order, so marks of
the next id bound the moment of each INSERT; and every zone is a whole number of quarter hours from UTC.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.outbox.rows import DIRECT

MARK_SECONDS = 60

_DAYS_KEPT = 7
_LONG_AGO = datetime(1970, 1, 1)
_ZONES = [timedelta(minutes=15 * quarters) for quarters in range(-12 * 4, 14 * 4 + 1)]
# created_at is when the writer's statement began, which may be a while before it took its id.
_SLOW_STATEMENT = timedelta(minutes=2)


def leave_mark(session: Session) -> None:
    """Does nothing if there is a recent one."""
    latest = session.rows(
        f"SELECT next_id, seen_at > UTC_TIMESTAMP() - INTERVAL {MARK_SECONDS // 2} SECOND "
        "FROM reindex_mark ORDER BY seen_at DESC LIMIT 1"
    )
    # Not MAX(id), which falls when rows are pruned and misses those that are not committed yet.
    next_id = session.value(
        "SELECT COALESCE(MAX(AUTO_INCREMENT), 1) FROM information_schema.TABLES "
        "WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'reindex_outbox'"
    )
    marked_id, is_recent = latest[0] if latest else (0, False)
    if marked_id > next_id:
        # The outbox was made anew, and its ids have started again.
        session.execute("DELETE FROM reindex_mark")
    elif is_recent:
        return
    session.execute("INSERT IGNORE INTO reindex_mark VALUES (UTC_TIMESTAMP(), %s)", (next_id,))
    session.execute(f"DELETE FROM reindex_mark WHERE seen_at < UTC_TIMESTAMP() - INTERVAL {_DAYS_KEPT} DAY")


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
    overdue = session.value(
        "SELECT TIMESTAMPDIFF(SECOND, retry_after, UTC_TIMESTAMP()) FROM reindex_outbox WHERE id = %s",
        (row_id,),
    )
    return age_of(session, row_id) if overdue is None else Age(max(overdue, 0))


def age_of(session: Session, row_id: int) -> Age:
    """Zero if the row has gone."""
    rows = session.rows("SELECT UTC_TIMESTAMP(), created_at FROM reindex_outbox WHERE id = %s", (row_id,))
    if not rows:
        return Age(0)
    now, created_at = rows[0]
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
    ((opens, closes),) = session.rows(
        "SELECT MAX(IF(next_id <= %s, seen_at, NULL)), MIN(IF(next_id > %s, seen_at, NULL)) FROM reindex_mark",
        (row_id, row_id),
    )
    closes = min(closes or now, now)
    return _Window(min(opens or _LONG_AGO, closes), closes)


def _likeliest(session: Session, zones: list[timedelta], window: _Window, now: datetime) -> timedelta:
    """The zone of the last row that can be dated, else the server's, else the one that claims least."""
    earlier = session.rows(
        "SELECT id, created_at FROM (SELECT id, created_at, event_type FROM reindex_outbox "
        "WHERE id < (SELECT next_id FROM reindex_mark WHERE seen_at = %s) ORDER BY id DESC LIMIT 1000) AS recent "
        # The poller writes the children of a cascade in UTC, whatever the application's zone.
        "WHERE event_type = %s ORDER BY id DESC LIMIT 1",
        (window.opens, DIRECT),
    )
    for row_id, created_at in earlier:
        known = _window(session, row_id, now).zones(created_at) if _is_plausible(created_at) else []
        if len(known) == 1 and known[0] in zones:
            return known[0]
    server_now = session.value(
        "SELECT CONVERT_TZ(CAST(%s AS DATETIME), '+00:00', @@global.time_zone)", (now,)
    )
    return next((zone for zone in zones if now + zone == server_now), zones[0])
