"""Which documents the outbox already accounts for."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum

from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.operations.reconcile.report import Coverage
from toolkit.outbox.reports.ages import age_of
from toolkit.outbox.reports.mentions import row_ids_in, rows_by_id
from toolkit.outbox.rows import PARKED, WAITING, OutboxRow, interpret_all
from toolkit.outbox.sweeps import unswept_rows


class Cover(IntEnum):
    """Of several rows that name a document, the one with the highest of these counts."""

    NONE = 0
    DEAD_LETTER = 1
    IN_FLIGHT = 2
    OVERDUE = 3

    @property
    def coverage(self) -> Coverage:
        if self >= Cover.IN_FLIGHT:
            return "in_flight"
        return "dead_lettered" if self is Cover.DEAD_LETTER else "uncovered"


def covers(session: Session, entity: Entity, ids: Collection[Id], max_lag: float) -> dict[Id, Cover]:
    """Call inside a snapshot: between two reads a row could settle, or give way to its children."""
    parked = row_ids_in(session, entity, PARKED)
    waiting = row_ids_in(session, entity, *WAITING)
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
    for each, cover in scheduled_covers(session, entity, found, max_lag).items():
        found[each] = max(found[each], cover)
    return found


def scheduled_covers(
    session: Session, entity: Entity, ids: Collection[Id], max_lag: float
) -> dict[Id, Cover]:
    """For those whose moment has passed since the last sweep. They are on their way, though they have no row yet."""
    return {
        each: cover
        for cover, older_than in ((Cover.IN_FLIGHT, 0), (Cover.OVERDUE, max_lag))
        for each in documents_named(session, entity, unswept_rows(session, entity, older_than))
        if each in ids
    }


def documents_named(session: Session, entity: Entity, rows: Iterable[OutboxRow]) -> Iterator[Id]:
    """Also as the table spells them. The session is busy until the last id is read."""
    named = interpret_all(rows, entity)
    if not entity.key.is_whole_number:
        for ids in chunked(named.listed, 1000):
            yield from entity.keys.as_stored(session, ids).values()
    # A cascade that the poller could not resolve either accounts for nothing.
    yield from named.ids(session, entity, skip_unresolvable=True)
