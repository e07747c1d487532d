"""What is waiting in the outbox for each entity type, at a cost that does not grow with the table."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from toolkit.database.session import Session
from toolkit.database.sql import literal
from toolkit.outbox.ages import Age, waiting_time
from toolkit.outbox.claim import lanes_of, outbox_by_lane
from toolkit.outbox.migrations import has_lane_index
from toolkit.outbox.notes import BROKEN_GROUP, NoteCodec

COUNT_LIMIT = 100_000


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
    outbox = outbox_by_lane(has_lane_index(session))
    heads: dict[str, list[int]] = defaultdict(list)
    for status in ("pending", "processing", "failed"):
        for lane in lanes_of(session, outbox, status):
            heads[canonical_name(lane.entity_type)] += [] if status == "failed" else [lane.head_id]
    return {name: _read(session, outbox, name, head_ids) for name, head_ids in heads.items()}


def _read(session: Session, outbox: str, entity_type: str, head_ids: list[int]) -> Backlog:
    rows = f"{outbox} WHERE entity_type = {literal(entity_type)} AND status ="

    def count(status: str) -> tuple[int, int]:
        ((total, retries),) = session.rows(
            "SELECT COUNT(*), COUNT(retry_after) FROM "
            f"(SELECT retry_after FROM {rows} '{status}' LIMIT {COUNT_LIMIT}) AS counted"
        )
        return total, retries

    (pending, retrying), (processing, _), (parked, _) = map(count, ("pending", "processing", "failed"))
    lag = max((waiting_time(session, row_id) for row_id in head_ids), default=Age(0))
    note = session.value(
        f"SELECT error FROM {rows} 'processing' AND error LIKE {literal(BROKEN_GROUP + '%')} LIMIT 1"
    )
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
