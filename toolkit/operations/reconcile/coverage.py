"""Which documents the outbox already accounts for."""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import chain

from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.database.sql import literal, row_of
from toolkit.documents.entity import Entity
from toolkit.documents.ids import Id, chunked
from toolkit.operations.reconcile.report import Coverage
from toolkit.outbox.ages import age_of
from toolkit.outbox.rows import ROW_COLUMNS, OutboxRow, interpret_all

_ROWS_PER_PAGE = 500


class Cover(IntEnum):
    """Of several rows that name a document, the one with the highest of these counts."""

    NONE = 0
    DEAD_LETTER = 1
    IN_FLIGHT = 2
    OVERDUE = 3

    @property
    def coverage(self) -> Coverage:
        return "in_flight" if self >= Cover.IN_FLIGHT else "dead_lettered" if self else "uncovered"


def covers(session: Session, entity: Entity, ids: Collection[Id], max_lag: float) -> dict[Id, Cover]:
    """Call inside a snapshot: between two reads a row could settle, or give way to its children."""
    parked = row_ids_in(session, entity, "failed")
    waiting = row_ids_in(session, entity, "pending", "processing")
    # Ids are given out in order of time.
    overdue = bisect_left(waiting, True, key=lambda row_id: age_of(session, row_id).seconds < max_lag)
    found = dict.fromkeys(ids, Cover.NONE)
    rows_by_cover = {
        Cover.DEAD_LETTER: parked,
        Cover.IN_FLIGHT: waiting[overdue:],
        Cover.OVERDUE: waiting[:overdue],
    }
    for cover, row_ids in rows_by_cover.items():
        for rows in rows_by_id(session, row_ids):
            named = documents_named(session, entity, rows)
            found.update({each: cover for each in named if each in found})
    return found


def documents_named(session: Session, entity: Entity, rows: Iterable[OutboxRow]) -> Iterator[Id]:
    """What the poller would write for these rows. The session is busy until the last id is read."""
    listed, cascades = interpret_all(rows, entity)
    yield from listed
    if not entity.key.is_whole_number:
        yield from chain.from_iterable(
            entity.spellings(session, ids).values() for ids in chunked(listed, 1000)
        )
    for table, changes in cascades.items():
        # The poller could not resolve it either, so it accounts for nothing.
        with suppress(QueryError):
            yield from entity.resolver.resolve(session, table, changes)


def row_ids_in(session: Session, entity: Entity, *statuses: str) -> Sequence[int]:
    rows = session.stream(
        f"SELECT id FROM reindex_outbox WHERE status IN {row_of(map(literal, statuses))} "
        f"AND entity_type = {literal(entity.name)} "
        # As an expression, so that the server sorts these few rather than walk every row by primary key.
        "ORDER BY id + 0"
    )
    return array("Q", (row[0] for row in rows))


def rows_by_id(session: Session, row_ids: Iterable[int]) -> Iterator[list[OutboxRow]]:
    for page in chunked(row_ids, _ROWS_PER_PAGE):
        rows = session.rows(f"SELECT {ROW_COLUMNS} FROM reindex_outbox WHERE id IN {row_of(map(str, page))}")
        yield sorted(map(OutboxRow._make, rows))
