"""What is waiting in the outbox for each entity type, at a cost that does not grow with the table."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import func, select

from toolkit.database.session import Session
from toolkit.outbox.note_codec import NoteCodec
from toolkit.outbox.notes import BROKEN_GROUP
from toolkit.outbox.queue.lanes import Lanes, select_by_lane
from toolkit.outbox.reports.ages import Age, waiting_time
from toolkit.outbox.rows import PARKED, PENDING, PROCESSING, WAITING
from toolkit.outbox.statements import Statement, given
from toolkit.outbox.tables import outbox

COUNT_LIMIT = 100_000

_is_of_type = outbox.c.entity_type == given("entity_type")
_counted = (
    select_by_lane(outbox.c.retry_after)
    .where(_is_of_type, outbox.c.status == given("status"))
    .limit(given("most"))
    .subquery("counted")
)

_COUNT_ROWS_AND_RETRIES = Statement(select(func.count(), func.count(_counted.c.retry_after)))
_BROKEN_GROUP_NOTE = Statement(
    select_by_lane(outbox.c.error)
    .where(_is_of_type, outbox.c.status == PROCESSING, outbox.c.error.like(f"{BROKEN_GROUP}%"))
    .limit(1)
)


@dataclass
class Backlog:
    """In outbox rows."""

    pending: int = 0
    processing: int = 0
    retrying: int = 0
    """Those of `pending` that have failed before."""
    dead_letters: int = 0
    is_capped: bool = False
    """Some count stopped at COUNT_LIMIT."""
    lag_seconds: int = 0
    """How long the oldest change has waited. A retry waits from when it falls due."""
    lag_is_estimate: bool = False
    broken: str | None = None


def read_backlogs(session: Session, canonical_name: Callable[[str], str]) -> dict[str, Backlog]:
    """Only for entity types that have unfinished rows, whether or not the config knows them."""
    lanes = Lanes(session)
    head_ids = _head_ids(lanes, canonical_name)
    for lane in lanes.with_status(PARKED):
        head_ids.setdefault(canonical_name(lane.entity_type), [])
    return {name: _read(session, lanes, name, ids) for name, ids in head_ids.items()}


def read_lags(session: Session, lanes: Lanes, canonical_name: Callable[[str], str]) -> dict[str, int]:
    """The same backlogs' lag, without the cost of counting them."""
    return {name: _lag(session, ids).seconds for name, ids in _head_ids(lanes, canonical_name).items()}


def _head_ids(lanes: Lanes, canonical_name: Callable[[str], str]) -> dict[str, list[int]]:
    head_ids: dict[str, list[int]] = defaultdict(list)
    for status in WAITING:
        for lane in lanes.with_status(status):
            head_ids[canonical_name(lane.entity_type)].append(lane.head_id)
    return head_ids


def _lag(session: Session, head_ids: list[int]) -> Age:
    return max((waiting_time(session, row_id) for row_id in head_ids), default=Age(0))


def _read(session: Session, lanes: Lanes, entity_type: str, head_ids: list[int]) -> Backlog:
    def count(status: str) -> tuple[int, int]:
        ((total, retries),) = session.rows(
            _COUNT_ROWS_AND_RETRIES(
                lane_hint=lanes.hint, entity_type=entity_type, status=status, most=COUNT_LIMIT
            )
        )
        return total, retries

    pending, retrying = count(PENDING)
    processing, _ = count(PROCESSING)
    parked, _ = count(PARKED)
    lag = _lag(session, head_ids)
    note = session.value(_BROKEN_GROUP_NOTE(lane_hint=lanes.hint, entity_type=entity_type))
    return Backlog(
        pending=pending,
        processing=processing,
        retrying=retrying,
        dead_letters=parked,
        is_capped=COUNT_LIMIT in (pending, processing, parked),
        lag_seconds=lag.seconds,
        lag_is_estimate=lag.is_estimate,
        broken=note and NoteCodec(session).from_column(note).removeprefix(BROKEN_GROUP),
    )
