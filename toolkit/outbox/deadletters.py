"""Read, retry and drop parked rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.database.sql import all_of, literal, row_of
from toolkit.documents.ids import chunked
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


def parked_entity_types(session: Session) -> list[str]:
    return [
        row[0]
        for row in session.rows("SELECT DISTINCT entity_type FROM reindex_outbox WHERE status = 'failed'")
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
    return delete_rows(session, row_ids, "failed")
