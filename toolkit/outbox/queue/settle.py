"""Every move of a row out of `processing`.

The poller makes them on the lock's own connection. That connection dies with the lock, so a worker that has
lost the lock cannot settle a row that its successor has claimed.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable

from sqlalchemy import func, or_, select

from toolkit.database.session import Session
from toolkit.outbox.note_codec import NoteCodec
from toolkit.outbox.notes import BROKEN_GROUP, crash_note, crashes_noted
from toolkit.outbox.queue import moves
from toolkit.outbox.queue.moves import move
from toolkit.outbox.rows import PROCESSING
from toolkit.outbox.signals import NewRow, insert_rows
from toolkit.outbox.statements import Statement, given, seconds_after
from toolkit.outbox.tables import outbox

# The marks that a note may carry are at its start.
_claimed = select(outbox.c.id, func.left(outbox.c.error, 80)).where(outbox.c.status == PROCESSING)

_ALL_CLAIMED = Statement(_claimed)
_CLAIMED_LONG_AGO = Statement(
    _claimed.where(
        or_(outbox.c.locked_at.is_(None), outbox.c.locked_at <= seconds_after(func.now(), -given("seconds")))
    )
)
_ANY_CLAIMED_OF_TYPE = Statement(_claimed.where(outbox.c.entity_type == given("entity_type")).limit(1))


class Settler:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._codec = NoteCodec(session)

    def complete(self, ids: Iterable[int]) -> None:
        move(self._session, moves.COMPLETE, ids)

    def release(self, ids: Iterable[int]) -> None:
        """Back to the queue, with no attempt spent."""
        move(self._session, moves.RELEASE, ids)

    def retry_later(self, ids: Iterable[int], delay: float, note: str) -> None:
        move(self._session, moves.RETRY_LATER, ids, delay=math.ceil(delay), note=self._codec.to_column(note))

    def park(self, ids: Iterable[int], note: str, *, spend_attempt: bool = False) -> None:
        move(self._session, moves.PARK, ids, attempts=int(spend_attempt), note=self._codec.to_column(note))

    def leave_for_watchdog(self, ids: Iterable[int], reason: str) -> None:
        move(self._session, moves.LEAVE_WITH_NOTE, ids, note=self._codec.to_column(BROKEN_GROUP + reason))

    def has_rows_left_for_watchdog(self, entity_type: str) -> bool:
        return bool(self._session.rows(_ANY_CLAIMED_OF_TYPE(entity_type=entity_type)))

    def expand(self, parent_ids: Iterable[int], children: Iterable[NewRow]) -> int:
        """In one transaction, so that a crash leaves the parents to be expanded again and no child behind."""
        with self._session.transaction():
            inserted = insert_rows(self._session, children)
            self.complete(parent_ids)
        return inserted

    def complete_unclaimed(self, ids: Iterable[int]) -> int:
        """For rows whose work has been merged into another's."""
        return move(self._session, moves.COMPLETE_UNCLAIMED, ids)

    def recover_stuck(
        self, older_than: float | None, *, after_crash: bool = False, in_hand: Container[int] = ()
    ) -> int:
        """The watchdog: return rows left in `processing`, all of them if no age is given."""
        finding = _ALL_CLAIMED() if older_than is None else _CLAIMED_LONG_AGO(seconds=int(older_than))
        stuck = [(row_id, note) for row_id, note in self._session.rows(finding) if row_id not in in_hand]
        unchanged: list[int] = []
        by_new_note: dict[str | None, list[int]] = defaultdict(list)
        for row_id, note in stuck:
            if note is not None and note.startswith(BROKEN_GROUP):
                by_new_note[None].append(row_id)
            elif after_crash:
                by_new_note[crash_note(crashes_noted(note) + 1)].append(row_id)
            else:
                unchanged.append(row_id)
        self.release(unchanged)
        for note, ids in by_new_note.items():
            move(self._session, moves.RELEASE_WITH_NOTE, ids, note=note)
        return len(stuck)
