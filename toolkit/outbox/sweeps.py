"""How far each entity's schedule has been followed, and the signals for the moments that have passed since.

A row that is committed after its moment has been swept is not lost: its own signal is built later still.
"""

import json
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

from sqlalchemy import func, select, update

from toolkit.database.core import exact_now
from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import chunked
from toolkit.outbox.rows import IDS_PER_ROW, OutboxRow, cascade_event
from toolkit.outbox.statements import Statement, given, upsert
from toolkit.outbox.tables import sweep

_is_the_sweep = (sweep.c.entity_type == given("type"), sweep.c.schedule == given("hash"))

_BEGIN_UNLESS_BEGUN = upsert(
    sweep, {"entity_type": given("type"), "schedule": given("hash"), "swept_until": exact_now()}
)
_SWEPT_UNTIL_AND_NOW = Statement(select(func.max(sweep.c.swept_until), exact_now()).where(*_is_the_sweep))
_ADVANCE = Statement(update(sweep).where(*_is_the_sweep).values(swept_until=given("until")))


def begin_sweeping(session: Session, entity: Entity) -> None:
    """Call before writing a document, so that no moment after that write can be missed."""
    if entity.schedule.moments:
        session.execute(_BEGIN_UNLESS_BEGUN(type=entity.name, hash=entity.schedule.hash))


def unswept_span(session: Session, entity: Entity) -> tuple[datetime, datetime] | None:
    """Up to now. None if the entity has no schedule, or no document has been written under it."""
    if not entity.schedule.moments:
        return None
    ((since, now),) = session.rows(_SWEPT_UNTIL_AND_NOW(type=entity.name, hash=entity.schedule.hash))
    return (since, now) if since else None


def mark_swept(session: Session, entity: Entity, until: datetime) -> None:
    session.execute(_ADVANCE(type=entity.name, hash=entity.schedule.hash, until=until))


def due_rows(session: Session, entity: Entity, since: datetime, until: datetime) -> list[OutboxRow]:
    """The lazy rows that a sweep of that span would write."""
    rows = []
    for table, passed in groupby(entity.schedule.passed(session, since, until), key=itemgetter(0)):
        event_type, naming = cascade_event(table)
        for keys in chunked(map(itemgetter(1), passed), IDS_PER_ROW):
            metadata = json.dumps({"keys": keys, "op": "update", **naming}, ensure_ascii=False)
            rows.append(OutboxRow(0, entity.name, event_type, "[]", metadata))
    return rows


def unswept_rows(session: Session, entity: Entity, older_than: float = 0) -> list[OutboxRow]:
    """Those for the moments that passed more than so many seconds ago, and that no sweep has met."""
    span = unswept_span(session, entity)
    if span is None or (span[1] - span[0]).total_seconds() <= older_than:
        return []
    return due_rows(session, entity, span[0], span[1] - timedelta(seconds=older_than))
