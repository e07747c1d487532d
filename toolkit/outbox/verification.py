"""Whether each entity's index is known to be right, and how far the audit has got."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, select, update
from sqlalchemy.dialects.mysql import insert

from toolkit.database.session import Session
from toolkit.database.sql import literal
from toolkit.documents.ids import Id
from toolkit.outbox.statements import to_sql, value
from toolkit.outbox.tables import verification

_EXAMPLES_KEPT = 10
_LONGEST_DOUBT = 2000
_READ_ALL = to_sql(select(verification))


class Evidence(msgspec.Struct, frozen=True):
    """What both servers looked like when a verification began. A change to any of it is a reason for doubt."""

    server: str
    started_at: int
    index: str
    tables: dict[str, tuple[str, int | None]]
    """Each is a TableStamp."""


class Progress(msgspec.Struct):
    """The audit's place in one pass over an entity."""

    evidence: Evidence
    doubts_raised: int
    is_verifying: bool
    """The pass began while the entity was unverified."""
    repeats: int = 0
    """Verifications that came shortly before this one."""
    has_scanned_index: bool = False
    after: Id | None = None
    checked: int = 0
    deaths: int = 0
    """Times that the next slice has been started and not finished."""
    failure: str | None = None
    """The first thing that this pass could not mend."""
    has_ended: bool = False
    last_verifying_at: float = 0


class Record(msgspec.Struct, frozen=True):
    doubt: str | None = None
    doubts_raised: int = 0
    needs_fill: bool = False
    """The poller leaves this doubt to `backfill`."""
    evidence: Evidence | None = None
    """That of the last verification to pass."""
    progress: Progress | None = None
    repaired: int = 0
    repaired_ids: list[Id] | None = None
    """The latest few."""


def read_record(session: Session, entity_type: str) -> Record:
    rows = session.rows(f"{_READ_ALL} WHERE entity_type = %s", (entity_type,))
    if not rows:
        return Record()
    stored = dict(zip((str(column.name) for column in verification.columns), rows[0], strict=True))
    for name in ("evidence", "progress", "repaired_ids"):
        stored[name] = msgspec.json.decode(stored[name] or "null")
    return msgspec.convert(stored | {"needs_fill": bool(stored["needs_fill"])}, Record)


def doubt_sql(entity_type: str, reason: str, *, is_urgent: bool = False) -> str:
    """An urgent doubt has the audit start again at its full pace, however often it has had to of late."""
    printable = value(reason[:_LONGEST_DOUBT].encode(errors="backslashreplace").decode())
    changes: dict[str, Any] = {"doubt": printable, "doubts_raised": verification.c.doubts_raised + value(1)}
    if is_urgent:
        changes["progress"] = value(None)
    statement = insert(verification).values(entity_type=value(entity_type), doubt=printable, doubts_raised=1)
    return to_sql(statement.on_duplicate_key_update(changes))


def doubt_in_place_sql(entity_type: str, reason: str) -> str:
    """For a trigger. Its name is a hash of its text, which must not depend on SQLAlchemy's version."""
    return (
        f"UPDATE reindex_verification SET doubt = {literal(reason)}, doubts_raised = doubts_raised + 1 "
        f"WHERE entity_type = {literal(entity_type)}"
    )


def raise_doubt(session: Session, entity_type: str, reason: str, *, is_urgent: bool = False) -> None:
    """`reason` is a sentence, for `status` to show."""
    session.execute(doubt_sql(entity_type, reason, is_urgent=is_urgent))


def await_fill(session: Session, entity_type: str) -> None:
    _upsert(session, entity_type, needs_fill=value(1))
    raise_doubt(session, entity_type, "Its last fill left it unverified.", is_urgent=True)


def mark_filled(session: Session, entity_type: str) -> None:
    _upsert(session, entity_type, needs_fill=value(0))


def mark_verified(session: Session, entity_type: str, doubts_raised: int, evidence: Evidence) -> bool:
    """False if a doubt has been raised since the verification began, which it therefore does not settle."""
    _upsert(session, entity_type, evidence=_json(evidence))
    is_latest = verification.c.doubts_raised == doubts_raised
    return _update(session, entity_type, is_latest, doubt=value(None))


def begin_pass(session: Session, entity_type: str, progress: Progress) -> None:
    _upsert(session, entity_type, progress=_json(progress))


def save_progress(session: Session, entity_type: str, progress: Progress) -> None:
    """This does nothing if an urgent doubt has called the pass off."""
    _update(session, entity_type, verification.c.progress.is_not(None), progress=_json(progress))


def count_repairs(session: Session, entity_type: str, count: int, examples: Sequence[Id]) -> None:
    earlier = read_record(session, entity_type).repaired_ids or []
    latest = list(dict.fromkeys([*examples, *earlier]))[:_EXAMPLES_KEPT]
    _update(session, entity_type, repaired=verification.c.repaired + count, repaired_ids=_json(latest))


def _json(content: object) -> ColumnElement[Any]:
    return value(msgspec.json.encode(content).decode())


def _upsert(session: Session, entity_type: str, **changes: Any) -> None:
    statement = insert(verification).values(entity_type=value(entity_type), **changes)
    session.execute(to_sql(statement.on_duplicate_key_update(changes)))


def _update(session: Session, entity_type: str, *conditions: ColumnElement[bool], **changes: Any) -> bool:
    statement = update(verification).where(verification.c.entity_type == value(entity_type), *conditions)
    return bool(session.execute(to_sql(statement.values(changes))))
