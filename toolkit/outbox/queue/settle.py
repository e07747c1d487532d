"""Every move of a row out of `processing`.

A poller makes them on its lock's own connection, and only for rows that bear its stamp. That connection dies with
the lock, so a poller that has lost its lock cannot settle a row that another has claimed since.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable

from sqlalchemy import func, or_, select

from toolkit.database.core import seconds_after
from toolkit.database.session import Session
from toolkit.documents.model.ids import chunked
from toolkit.outbox.note_codec import NoteCodec
from toolkit.outbox.notes import BROKEN_GROUP
from toolkit.outbox.queue import moves
from toolkit.outbox.queue.moves import is_chosen_and, move
from toolkit.outbox.rows import PENDING, PROCESSING
from toolkit.outbox.signals import NewRow, insert_rows
from toolkit.outbox.statements import Statement, Value, given
from toolkit.outbox.tables import BY_PRIMARY_KEY, outbox

_IDS_LOCKED_AT_ONCE = 5000

_is_claimed = outbox.c.status == PROCESSING
_is_left_on_purpose = outbox.c.error.like(f"{BROKEN_GROUP}%")
_ours_or_nobodys = select(outbox.c.id, outbox.c.claimed_by, _is_left_on_purpose).where(
    _is_claimed, or_(outbox.c.claimed_by.is_(None), outbox.c.claimed_by == given("owner"))
)

_OURS_OR_NOBODYS = Statement(_ours_or_nobodys)
_OURS_OR_NOBODYS_FOR_LONG = Statement(
    _ours_or_nobodys.where(
        or_(outbox.c.locked_at.is_(None), outbox.c.locked_at <= seconds_after(func.now(), -given("seconds")))
    )
)
_OTHER_OWNERS = Statement(
    select(outbox.c.claimed_by).distinct().where(_is_claimed, outbox.c.claimed_by != given("owner"))
)
_CLAIMED_BY = Statement(select(outbox.c.id).where(_is_claimed, outbox.c.claimed_by == given("owner")))
_ANY_CLAIMED_OF_TYPE = Statement(
    select(outbox.c.id).where(_is_claimed, outbox.c.entity_type == given("entity_type")).limit(1)
)
_LOCK_UNCLAIMED = Statement(
    select(outbox.c.id)
    .with_hint(outbox, BY_PRIMARY_KEY, "mysql")
    .where(is_chosen_and(PENDING))
    .with_for_update(skip_locked=True)
)


class Settler:
    def __init__(self, session: Session, owner: int) -> None:
        self._session = session
        self._owner = owner
        self._codec = NoteCodec(session)

    def complete(self, ids: Iterable[int]) -> None:
        self._move(moves.COMPLETE, ids)

    def release(self, ids: Iterable[int]) -> None:
        """Back to the queue, with no attempt spent."""
        self._move(moves.RELEASE, ids)

    def retry_later(self, ids: Iterable[int], delay: float, note: str) -> None:
        self._move(moves.RETRY_LATER, ids, delay=math.ceil(delay), note=self._codec.to_column(note))

    def park(self, ids: Iterable[int], note: str, *, spend_attempt: bool = False) -> None:
        self._move(moves.PARK, ids, attempts=int(spend_attempt), note=self._codec.to_column(note))

    def leave_for_watchdog(self, ids: Iterable[int], reason: str) -> None:
        self._move(moves.LEAVE_WITH_NOTE, ids, note=self._codec.to_column(BROKEN_GROUP + reason))

    def has_rows_left_for_watchdog(self, entity_type: str) -> bool:
        return bool(self._session.rows(_ANY_CLAIMED_OF_TYPE(entity_type=entity_type)))

    def expand(self, parent_ids: Iterable[int], children: Iterable[NewRow]) -> int:
        """In one transaction, so that a crash leaves the parents to be expanded again and no child behind."""
        with self._session.transaction():
            inserted = insert_rows(self._session, children)
            self.complete(parent_ids)
        return inserted

    def complete_unclaimed(self, ids: Iterable[int]) -> int:
        """For rows whose work has been merged into another's. Those that another poller is claiming are its own."""
        completed = 0
        for some in chunked(ids, _IDS_LOCKED_AT_ONCE):
            with self._session.transaction():
                free = [row_id for (row_id,) in self._session.rows(_LOCK_UNCLAIMED(ids=some))]
                completed += move(self._session, moves.COMPLETE_UNCLAIMED, free)
        return completed

    def recover_stuck(self, older_than: float | None, *, in_hand: Container[int] = ()) -> int:
        """The watchdog: return this poller's and nobody's `processing` rows, all of them if no age is given."""
        if older_than is None:
            finding = _OURS_OR_NOBODYS(owner=self._owner)
        else:
            finding = _OURS_OR_NOBODYS_FOR_LONG(owner=self._owner, seconds=int(older_than))
        stuck: dict[tuple[Statement, int | None], list[int]] = defaultdict(list)
        for row_id, owner, is_left_on_purpose in self._session.rows(finding):
            if row_id not in in_hand:
                stuck[moves.RELEASE_WITHOUT_NOTE if is_left_on_purpose else moves.RELEASE, owner].append(
                    row_id
                )
        return sum(
            move(self._session, releasing, ids, owner=owner) for (releasing, owner), ids in stuck.items()
        )

    def other_owners(self) -> list[int]:
        return [owner for (owner,) in self._session.rows(_OTHER_OWNERS(owner=self._owner))]

    def take_back(self, owner: int, *, has_crashed: bool) -> int:
        """Return the rows of a poller that has gone."""
        ids = [row_id for (row_id,) in self._session.rows(_CLAIMED_BY(owner=owner))]
        return move(
            self._session, moves.RELEASE_AFTER_CRASH if has_crashed else moves.RELEASE, ids, owner=owner
        )

    def _move(self, statement: Statement, ids: Iterable[int], **values: Value) -> None:
        move(self._session, statement, ids, owner=self._owner, **values)
