"""What the poller tells other commands about itself."""

import msgspec

from toolkit.database.session import Session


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
    session.execute(
        "REPLACE INTO reindex_poller (id, heartbeat_at, report) VALUES (1, UTC_TIMESTAMP(6), %s)",
        (msgspec.json.encode(report).decode(),),
    )


def read_heartbeat(session: Session) -> tuple[float, PollerReport] | None:
    """Its age in seconds and its report; None if no poller has run yet."""
    rows = session.rows(
        "SELECT TIMESTAMPDIFF(MICROSECOND, heartbeat_at, UTC_TIMESTAMP(6)), report FROM reindex_poller"
    )
    return (rows[0][0] / 1e6, msgspec.json.decode(rows[0][1], type=PollerReport)) if rows else None
