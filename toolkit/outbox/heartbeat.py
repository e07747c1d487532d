"""What the poller tells other commands about itself."""

import msgspec
from sqlalchemy import func, select
from sqlalchemy.dialects.mysql import insert

from toolkit.database.session import Session
from toolkit.outbox.statements import Statement, given, microseconds_since
from toolkit.outbox.tables import poller

_beat = {"heartbeat_at": func.utc_timestamp(6), "report": given("encoded")}

_WRITE_HEARTBEAT = Statement(insert(poller).values(id=1, **_beat).on_duplicate_key_update(_beat))
_READ_HEARTBEAT = Statement(select(microseconds_since(poller.c.heartbeat_at), poller.c.report))


class Problem(msgspec.Struct, frozen=True):
    kind: str
    """Either "outage" or "broken"."""
    reason: str


class PollerReport(msgspec.Struct, frozen=True):
    host: str
    pid: int
    definitions: dict[str, str]
    problems: dict[str, Problem]
    is_bounded: bool = False
    """It was started to do some work and exit, so its absence is no surprise."""


def write_heartbeat(session: Session, report: PollerReport) -> None:
    session.execute(_WRITE_HEARTBEAT(encoded=msgspec.json.encode(report).decode()))


def read_heartbeat(session: Session) -> tuple[float, PollerReport] | None:
    """Its age in seconds and its report; None if no poller has run yet."""
    rows = session.rows(_READ_HEARTBEAT())
    if not rows:
        return None
    microseconds, encoded = rows[0]
    return microseconds / 1e6, msgspec.json.decode(encoded, type=PollerReport)
