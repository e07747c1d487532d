"""Read, retry and drop parked rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.database.sql import all_of, literal, row_of
from toolkit.documents.ids import chunked
from toolkit.outbox.claim import lanes_of, outbox_by_lane
from toolkit.outbox.migrations import has_lane_index
from toolkit.outbox.notes import NoteCodec
from toolkit.outbox.rows import ROW_COLUMNS, OutboxRow
from toolkit.outbox.settle import change_rows, delete_rows

_ROWS_PER_PAGE = 500


class DeadLetter(NamedTuple):
    row: OutboxRow
    age_seconds: int
    """Since it was parked."""


def dead_letter_pages(
    session: Session, entity_types: Sequence[str] = (), row_ids: Sequence[int] = (), matching: str = ""
) -> Iterator[list[DeadLetter]]:
    """Rows that are parked now, oldest first. One that parks again meanwhile is not seen twice."""
    codec = NoteCodec(session)
    wanted = all_of(
        [
            "status = 'failed'",
            f"entity_type IN {row_of(map(literal, entity_types))}" if entity_types else None,
            f"id IN {row_of(map(literal, row_ids))}" if row_ids else None,
        ]
    )
    ids = sorted(row[0] for row in session.stream(f"SELECT id FROM reindex_outbox WHERE {wanted}"))
    for page in chunked(ids, _ROWS_PER_PAGE):
        rows = session.rows(
            f"SELECT {ROW_COLUMNS}, TIMESTAMPDIFF(SECOND, COALESCE(processed_at, created_at), NOW()) "
            "FROM reindex_outbox FORCE INDEX (PRIMARY) "
            f"WHERE status = 'failed' AND id IN {row_of(map(str, page))} ORDER BY id"
        )
        stored = ((OutboxRow._make(columns), age) for *columns, age in rows)
        yield [
            DeadLetter(row._replace(error=error), max(age or 0, 0))
            for row, age in stored
            if matching in (error := codec.from_column(row.error or ""))
        ]


def unfinished_entity_types(session: Session) -> list[str]:
    outbox = outbox_by_lane(has_lane_index(session))
    statuses = ("failed", "pending", "processing")
    return list(
        dict.fromkeys(lane.entity_type for status in statuses for lane in lanes_of(session, outbox, status))
    )


def discard_waiting(session: Session, entity_type: str, row_ids: Sequence[int]) -> int:
    """For a type that no config has, whose rows would wait for ever. With no ids, all of them."""
    wanted = all_of(
        [
            f"status IN ('pending', 'processing') AND entity_type = {literal(entity_type)}",
            f"id IN {row_of(map(literal, row_ids))}" if row_ids else None,
        ]
    )
    discarded = 0
    # A poller moves them between the two statuses meanwhile, so this goes on until none is left.
    while ids := [row[0] for row in session.rows(f"SELECT id FROM reindex_outbox WHERE {wanted} LIMIT 5000")]:
        discarded += delete_rows(session, ids, "processing") + delete_rows(session, ids, "pending")
    return discarded


def requeue(session: Session, row_ids: Sequence[int]) -> int:
    return change_rows(
        session,
        row_ids,
        "failed",
        "status = 'pending', retry_count = 0, retry_after = NULL, locked_at = NULL, "
        "processed_at = NULL, error = NULL",
    )


def discard(session: Session, row_ids: Sequence[int]) -> int:
    return delete_rows(session, row_ids, "failed")
