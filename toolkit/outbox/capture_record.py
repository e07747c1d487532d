"""The record of the triggers as last installed. The server hides the triggers from users who may not change them."""

import json
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import insert, select, text

from toolkit.database.session import Session
from toolkit.outbox.migrations import present_tables
from toolkit.outbox.statements import Bound, Sql, Statement, given
from toolkit.outbox.tables import capture

# It names no column, because `init` also reads the record before it has migrated the table.
_LATEST_RECORD = Statement(select(text("*")).select_from(capture).order_by(capture.c.id.desc()).limit(1))
_RECORD_TRIGGERS = Statement(
    insert(capture).values(triggers=given("listed"), tables_created=given("created"))
)
# It names no later column, so that triggers can be dropped in a hurry from a database of any format.
_RECORD_NO_TRIGGERS = Statement(insert(capture).values(triggers="[]"))


class CaptureRecord(NamedTuple):
    triggers: list[tuple[str, str]]
    """Each one's name and table."""
    tables_created: dict[str, str]
    """Each table's TableStamp.created at the time."""


def read_capture_record(session: Session) -> CaptureRecord:
    rows = session.rows(_LATEST_RECORD()) if capture.name in present_tables(session) else ()
    if not rows:
        return CaptureRecord([], {})
    stored = dict(zip(capture.columns.keys(), rows[0], strict=False))
    triggers = [(name, table) for name, table in json.loads(stored["triggers"])]
    return CaptureRecord(triggers, json.loads(stored.get("tables_created") or "{}"))


def capture_record_sql(session: Session, triggers: Collection[tuple[str, str]]) -> Bound:
    if not triggers:
        return _RECORD_NO_TRIGGERS()
    created = session.creation_times_sql({table for _, table in triggers})
    return _RECORD_TRIGGERS(listed=json.dumps(sorted(triggers), ensure_ascii=False), created=Sql(created))
