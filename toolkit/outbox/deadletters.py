"""Read, retry and drop parked rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolkit.database.session import Session
from toolkit.database.sql import all_of, literal, row_of
from toolkit.outbox.notes import NoteCodec
from toolkit.outbox.rows import ROW_COLUMNS, OutboxRow
from toolkit.outbox.settle import change_rows


@dataclass(frozen=True)
class DeadLetter:
    row: OutboxRow
    age_seconds: int
    """Since it was parked."""


def dead_letter_pages(
    session: Session, entity_types: Sequence[str] = (), row_ids: Sequence[int] = ()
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
    ids = sorted(row[0] for row in session.rows(f"SELECT id FROM reindex_outbox WHERE {wanted}"))
    for start in range(0, len(ids), 500):
        rows = session.rows(
            f"SELECT {ROW_COLUMNS}, TIMESTAMPDIFF(SECOND, COALESCE(processed_at, created_at), NOW()) "
            f"FROM reindex_outbox WHERE {wanted} AND id IN {row_of(map(str, ids[start : start + 500]))} ORDER BY id"
        )
        stored = ((OutboxRow._make(columns), age) for *columns, age in rows)
        yield [
            DeadLetter(row._replace(error=codec.from_column(row.error or "")), max(age or 0, 0))
            for row, age in stored
        ]


def requeue(session: Session, row_ids: Sequence[int]) -> int:
    return change_rows(
        session,
        row_ids,
        "failed",
        "status = 'pending', retry_count = 0, retry_after = NULL, locked_at = NULL, "
        "processed_at = NULL, error = NULL",
    )


def discard(session: Session, row_ids: Sequence[int]) -> int:
    # One at a time: a DELETE takes no index hint, and a scan would wait on uncommitted rows.
    with session.transaction():
        return sum(
            session.execute("DELETE FROM reindex_outbox WHERE id = %s AND status = 'failed'", (row_id,))
            for row_id in row_ids
        )
