"""Reasons to doubt an index that can be seen from outside, without comparing a document."""

from toolkit.database.server import identify
from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.outbox.signals import OUTBOX_TABLE
from toolkit.outbox.verification import Evidence, Record
from toolkit.search.indexes import IndexState

_SAME_START_SECONDS = 5


def gather_evidence(session: Session, entity: Entity, index: IndexState) -> Evidence:
    # In one transaction, so that a proxy asks the primary each time.
    with session.transaction():
        stamps = session.table_stamps([*entity.tables, OUTBOX_TABLE])
        return Evidence(identify(session).server, session.started_at(), index.history, dict(stamps))


def change_between(before: Evidence, now: Evidence) -> str | None:
    if before.index != now.index:
        return "The index has been replaced or restored."
    if before.server != now.server:
        return "The database server has restarted or been replaced, and may lack the last transactions."
    if abs(before.started_at - now.started_at) > _SAME_START_SECONDS:
        return "The database server has restarted, and may have lost its last transactions."
    for name, (created, next_id) in before.tables.items():
        if name not in now.tables:
            # The entity no longer reads it.
            continue
        created_now, next_id_now = now.tables[name]
        if created_now != created:
            return f"The table {name} has been altered, truncated or replaced."
        if (next_id_now or 1) < (next_id or 1):
            return f"The table {name} has been truncated."
    return None


def doubt_of(record: Record, now: Evidence) -> str | None:
    """Why the entity is unverified, if it is."""
    if record.needs_fill:
        return "The index has not been filled yet, or its fill did not finish."
    if record.doubt:
        return record.doubt
    if record.evidence is None:
        return "It has not been compared with this database yet."
    return change_between(record.evidence, now)
