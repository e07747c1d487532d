"""What each poller tells other commands, and other pollers, about itself."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import delete, select

from toolkit.config import PollerConfig
from toolkit.database.core import exact_now, microseconds_since
from toolkit.database.session import Session
from toolkit.outbox.lock import member_lock_name, poller_lock_name
from toolkit.outbox.statements import Statement, given, is_among, upsert
from toolkit.outbox.tables import poller

_WRITE_HEARTBEAT = upsert(
    poller, {"id": given("poller_id")}, heartbeat_at=exact_now(), report=given("encoded")
)
_READ_HEARTBEATS = Statement(
    select(poller.c.id, microseconds_since(poller.c.heartbeat_at), poller.c.report).order_by(
        poller.c.heartbeat_at.desc()
    )
)
_FORGET_POLLERS = Statement(delete(poller).where(is_among(poller.c.id, given("ids"))))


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
    is_shared: bool = False
    indexes: dict[str, str] = {}
    """The read name that it writes each entity to."""

    @property
    def name(self) -> str:
        return f"The poller on {self.host} (process {self.pid})"

    @property
    def served(self) -> set[str]:
        """The entity types that it can work on now, in lower case, as the outbox compares them."""
        return {name.lower() for name in self.definitions.keys() - self.problems.keys()}

    def differs_in(self, name: str, index: str, definition: str) -> bool:
        """An entity that it could not plan has no definition to compare."""
        return self.indexes.get(name) != index or self.definitions.get(name, definition) != definition


class Heartbeat(NamedTuple):
    poller_id: int
    age: float
    report: PollerReport
    is_running: bool
    is_leader: bool


class Pollers(NamedTuple):
    heartbeats: list[Heartbeat]
    """The latest first. Those that have gone stay until another poller joins."""
    is_lock_taken: bool
    """Its holder may be a worker that leaves no heartbeat."""

    @property
    def running(self) -> list[Heartbeat]:
        return [each for each in self.heartbeats if each.is_running]


def write_heartbeat(session: Session, poller_id: int, report: PollerReport) -> None:
    session.execute(_WRITE_HEARTBEAT(poller_id=poller_id, encoded=msgspec.json.encode(report).decode()))


def read_pollers(session: Session, config: PollerConfig) -> Pollers:
    rows = session.rows(_READ_HEARTBEATS())
    own_locks = (member_lock_name(session, poller_id) for poller_id, _, _ in rows)
    leader, *holders = session.lock_holders([poller_lock_name(session, config), *own_locks])
    heartbeats = [
        Heartbeat(
            poller_id,
            microseconds / 1e6,
            msgspec.json.decode(encoded, type=PollerReport),
            is_running=holder is not None,
            is_leader=holder is not None and holder == leader,
        )
        for (poller_id, microseconds, encoded), holder in zip(rows, holders, strict=True)
    ]
    return Pollers(heartbeats, leader is not None)


def forget_pollers(session: Session, ids: Iterable[int]) -> None:
    session.execute(_FORGET_POLLERS(ids=ids))
