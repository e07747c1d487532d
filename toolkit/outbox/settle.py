"""Every move of a row out of `processing`.

The poller makes them on the lock's own connection. That connection dies with the lock, so a worker that has
lost the lock cannot settle a row that its successor has claimed.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable

from toolkit.database.session import Session
from toolkit.database.sql import literal, row_of
from toolkit.documents.ids import chunked
from toolkit.outbox.notes import BROKEN_GROUP, NoteCodec, crash_note, crashes_noted
from toolkit.outbox.rows import NewRow, insert_rows

_IDS_PER_STATEMENT = 5000


def change_rows(session: Session, ids: Iterable[int], current_status: str, changes: str) -> int:
    """By primary key: an UPDATE of a range would wait on an application's uncommitted outbox row."""
    return sum(
        session.execute(
            f"UPDATE reindex_outbox FORCE INDEX (PRIMARY) SET {changes} "
            f"WHERE id IN {row_of(map(str, chunk))} AND status = '{current_status}'"
        )
        for chunk in chunked(ids, _IDS_PER_STATEMENT)
    )


def delete_rows(session: Session, ids: Iterable[int], current_status: str) -> int:
    """By primary key, for the same reason. Only this form of DELETE takes an index hint."""
    return sum(
        session.execute(
            "DELETE reindex_outbox FROM reindex_outbox FORCE INDEX (PRIMARY) "
            f"WHERE id IN {row_of(map(str, chunk))} AND status = '{current_status}'"
        )
        for chunk in chunked(ids, _IDS_PER_STATEMENT)
    )


class Settler:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._codec = NoteCodec(session)

    def complete(self, ids: Iterable[int]) -> None:
        self._change(ids, "status = 'done', processed_at = NOW(), error = NULL")

    def release(self, ids: Iterable[int]) -> None:
        """Back to the queue, with no attempt spent."""
        self._change(ids, "status = 'pending', locked_at = NULL")

    def retry_later(self, ids: Iterable[int], delay: float, note: str) -> None:
        self._change(
            ids,
            "status = 'pending', locked_at = NULL, retry_count = retry_count + 1, "
            f"retry_after = NOW() + INTERVAL {math.ceil(delay)} SECOND",
            note,
        )

    def park(self, ids: Iterable[int], note: str, *, spend_attempt: bool = False) -> None:
        attempts = f"retry_count = LEAST(retry_count + {int(spend_attempt)}, 255)"
        self._change(ids, f"status = 'failed', processed_at = NOW(), {attempts}", note)

    def leave_for_watchdog(self, ids: Iterable[int], reason: str) -> None:
        self._change(ids, "status = 'processing'", BROKEN_GROUP + reason)

    def has_rows_left_for_watchdog(self, entity_type: str) -> bool:
        return bool(
            self._session.rows(
                "SELECT 1 FROM reindex_outbox WHERE status = 'processing' AND entity_type = %s LIMIT 1",
                (entity_type,),
            )
        )

    def expand(self, parent_ids: Iterable[int], children: Iterable[NewRow]) -> int:
        """In one transaction, so that a crash leaves the parents to be expanded again and no child behind."""
        with self._session.transaction():
            inserted = insert_rows(self._session, children)
            self.complete(parent_ids)
        return inserted

    def complete_unclaimed(self, ids: Iterable[int]) -> int:
        """For rows whose work has been merged into another's."""
        return change_rows(self._session, ids, "pending", "status = 'done', processed_at = NOW()")

    def recover_stuck(
        self, older_than: float | None, *, after_crash: bool = False, in_hand: Container[int] = ()
    ) -> int:
        """The watchdog: return rows left in `processing`, all of them if no age is given."""
        age = "TRUE" if older_than is None else f"locked_at <= NOW() - INTERVAL {int(older_than)} SECOND"
        by_crashes: dict[int | None, list[int]] = defaultdict(list)
        stuck = self._session.rows(
            "SELECT id, LEFT(error, 80) FROM reindex_outbox "
            f"WHERE status = 'processing' AND (locked_at IS NULL OR {age})"
        )
        stuck = [(row_id, error) for row_id, error in stuck if row_id not in in_hand]
        for row_id, error in stuck:
            was_left_on_purpose = error is not None and error.startswith(BROKEN_GROUP)
            by_crashes[None if was_left_on_purpose else crashes_noted(error) + 1].append(row_id)
        for crashes, ids in by_crashes.items():
            if crashes is None:
                self._change(ids, "status = 'pending', locked_at = NULL, error = NULL")
            elif not after_crash:
                self.release(ids)
            else:
                self._change(ids, "status = 'pending', locked_at = NULL", crash_note(crashes))
        return len(stuck)

    def _change(self, ids: Iterable[int], changes: str, note: str | None = None) -> None:
        if note is not None:
            changes += f", error = {literal(self._codec.to_column(note))}"
        change_rows(self._session, ids, "processing", changes)
