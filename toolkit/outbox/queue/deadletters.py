"""Read, retry and drop parked rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import func, or_, select

from toolkit.database.core import seconds_between
from toolkit.database.session import Session
from toolkit.documents.model.ids import chunked
from toolkit.outbox.note_codec import NoteCodec
from toolkit.outbox.queue.lanes import Lanes
from toolkit.outbox.queue.moves import DELETE, REQUEUE, move
from toolkit.outbox.rows import PARKED, PENDING, PROCESSING, WAITING, OutboxRow
from toolkit.outbox.statements import Bound, Statement, given, is_among
from toolkit.outbox.tables import BY_PRIMARY_KEY, ROW_COLUMNS, outbox

_ROWS_PER_PAGE = 500

_chosen_ids = select(outbox.c.id).where(
    is_among(outbox.c.status, given("statuses")),
    or_(given("is_any_type"), is_among(outbox.c.entity_type, given("entity_types"))),
    or_(given("is_any_id"), is_among(outbox.c.id, given("ids"))),
)

_CHOSEN_IDS = Statement(_chosen_ids)
_SOME_CHOSEN_IDS = Statement(_chosen_ids.limit(5000))
_PARKED_ROWS_WITH_AGES = Statement(
    select(
        *ROW_COLUMNS, seconds_between(func.coalesce(outbox.c.processed_at, outbox.c.created_at), func.now())
    )
    .with_hint(outbox, BY_PRIMARY_KEY, "mysql")
    .where(outbox.c.status == PARKED, is_among(outbox.c.id, given("ids")))
    .order_by(outbox.c.id)
)


_SOME_PARKED_NOTES = Statement(
    select(outbox.c.entity_type, func.left(outbox.c.error, 400)).where(outbox.c.status == PARKED).limit(1000)
)


class DeadLetter(NamedTuple):
    row: OutboxRow
    age_seconds: int
    """Since it was parked."""


def dead_letter_pages(
    session: Session, entity_types: Sequence[str] = (), row_ids: Sequence[int] = (), matching: str = ""
) -> Iterator[list[DeadLetter]]:
    """Rows that are parked now, oldest first. One that parks again meanwhile is not seen twice."""
    codec = NoteCodec(session)
    ids = sorted(row[0] for row in session.stream(_choosing(_CHOSEN_IDS, [PARKED], entity_types, row_ids)))
    for page in chunked(ids, _ROWS_PER_PAGE):
        letters = []
        for *columns, age in session.rows(_PARKED_ROWS_WITH_AGES(ids=page)):
            row = OutboxRow._make(columns)
            error = codec.from_column(row.error or "")
            if matching in error:
                letters.append(DeadLetter(row._replace(error=error), max(age or 0, 0)))
        yield letters


def some_parked_notes(session: Session) -> list[tuple[str, str]]:
    """The entity type and the start of the note, for few enough rows that it can be asked often."""
    codec = NoteCodec(session)
    return [(name, codec.from_column(note or "")) for name, note in session.rows(_SOME_PARKED_NOTES())]


def unfinished_entity_types(session: Session) -> list[str]:
    lanes = Lanes(session)
    names = (lane.entity_type for status in (PARKED, *WAITING) for lane in lanes.with_status(status))
    return list(dict.fromkeys(names))


def discard_waiting(session: Session, entity_type: str, row_ids: Sequence[int]) -> int:
    """For a type that no config has, whose rows would wait for ever. With no ids, all of them."""
    finding = _choosing(_SOME_CHOSEN_IDS, WAITING, [entity_type], row_ids)
    discarded = 0
    # A poller moves them between the two statuses meanwhile, so this goes on until none is left.
    while True:
        ids = [row[0] for row in session.rows(finding)]
        if not ids:
            return discarded
        discarded += move(session, DELETE, ids, status=PROCESSING)
        discarded += move(session, DELETE, ids, status=PENDING)


def requeue(session: Session, row_ids: Sequence[int]) -> int:
    return move(session, REQUEUE, row_ids)


def discard(session: Session, row_ids: Sequence[int]) -> int:
    return move(session, DELETE, row_ids, status=PARKED)


def _choosing(
    statement: Statement, statuses: Sequence[str], entity_types: Sequence[str], ids: Sequence[int]
) -> Bound:
    """An empty list of types or of ids means any."""
    return statement(
        statuses=statuses, is_any_type=not entity_types, entity_types=entity_types, is_any_id=not ids, ids=ids
    )
