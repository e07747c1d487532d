"""Whether each entity's index is known to be right, and how far the audit has got."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import null, select, update

from toolkit.database.session import Session
from toolkit.documents.model.ids import Id
from toolkit.outbox.statements import Bound, Statement, given, upsert
from toolkit.outbox.tables import verification

_EXAMPLES_KEPT = 10
_LONGEST_DOUBT = 2000


def _upsert(**changes: Any) -> Statement:
    return upsert(verification, {"entity_type": given("type")}, **changes)


_is_the_entity = verification.c.entity_type == given("type")
_change = update(verification).where(_is_the_entity)
_first_doubt = {"doubt": given("reason"), "doubts_raised": 1}
_further_doubt = {"doubt": given("reason"), "doubts_raised": verification.c.doubts_raised + 1}

_READ_RECORD = Statement(select(verification).where(_is_the_entity))
_RAISE_DOUBT = _upsert(if_new=_first_doubt, **_further_doubt)
_RAISE_DOUBT_AND_END_PASS = _upsert(if_new=_first_doubt, **_further_doubt, progress=null())
_SETTLE_DOUBT_IF_LATEST = Statement(
    _change.where(verification.c.doubts_raised == given("raised")).values(doubt=null())
)
_SET_NEEDS_FILL = _upsert(needs_fill=given("is_needed"))
_SET_EVIDENCE = _upsert(evidence=given("encoded"))
_BEGIN_PASS = _upsert(progress=given("encoded"))
_SAVE_IF_IN_PASS = Statement(
    _change.where(verification.c.progress.is_not(None)).values(progress=given("encoded"))
)
_COUNT_REPAIRS = Statement(
    _change.values(repaired=verification.c.repaired + given("count"), repaired_ids=given("encoded"))
)


class Evidence(msgspec.Struct, frozen=True):
    """What both servers looked like when a verification began. A change to any of it is a reason for doubt."""

    server: str
    started_at: int
    index: str
    tables: dict[str, tuple[str, int | None]]
    """Each is a TableStamp."""


class Start(msgspec.Struct, frozen=True):
    """An entity's standing when a command began to look at all of its documents."""

    evidence: Evidence
    doubts_raised: int
    was_unverified: bool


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
    is_paused: bool = False


def read_record(session: Session, entity_type: str) -> Record:
    rows = session.rows(_READ_RECORD(type=entity_type))
    if not rows:
        return Record()
    stored = dict(zip((str(column.name) for column in verification.columns), rows[0], strict=True))
    for name in ("evidence", "progress", "repaired_ids"):
        stored[name] = msgspec.json.decode(stored[name] or "null")
    return msgspec.convert(
        stored | {flag: bool(stored[flag]) for flag in ("needs_fill", "is_paused")}, Record
    )


def doubt_sql(entity_type: str, reason: str, *, is_urgent: bool = False) -> Bound:
    """An urgent doubt has the audit start again at its full pace, however often it has had to of late."""
    printable = reason[:_LONGEST_DOUBT].encode(errors="backslashreplace").decode()
    statement = _RAISE_DOUBT_AND_END_PASS if is_urgent else _RAISE_DOUBT
    return statement(type=entity_type, reason=printable)


def raise_doubt(session: Session, entity_type: str, reason: str, *, is_urgent: bool = False) -> None:
    """`reason` is a sentence, for `status` to show."""
    session.execute(doubt_sql(entity_type, reason, is_urgent=is_urgent))


def await_fill(session: Session, entity_type: str) -> None:
    session.execute(_SET_NEEDS_FILL(type=entity_type, is_needed=True))
    raise_doubt(session, entity_type, "Its last fill left it unverified.", is_urgent=True)


def mark_filled(session: Session, entity_type: str) -> None:
    session.execute(_SET_NEEDS_FILL(type=entity_type, is_needed=False))


def mark_verified(session: Session, entity_type: str, doubts_raised: int, evidence: Evidence) -> bool:
    """False if a doubt has been raised since the verification began, which it therefore does not settle."""
    session.execute(_SET_EVIDENCE(type=entity_type, encoded=_json(evidence)))
    return bool(session.execute(_SETTLE_DOUBT_IF_LATEST(type=entity_type, raised=doubts_raised)))


def begin_pass(session: Session, entity_type: str, progress: Progress) -> None:
    session.execute(_BEGIN_PASS(type=entity_type, encoded=_json(progress)))


def save_progress(session: Session, entity_type: str, progress: Progress) -> None:
    """This does nothing if an urgent doubt has called the pass off."""
    session.execute(_SAVE_IF_IN_PASS(type=entity_type, encoded=_json(progress)))


def count_repairs(session: Session, entity_type: str, count: int, examples: Sequence[Id]) -> None:
    earlier = read_record(session, entity_type).repaired_ids or []
    latest = list(dict.fromkeys([*examples, *earlier]))[:_EXAMPLES_KEPT]
    session.execute(_COUNT_REPAIRS(type=entity_type, count=count, encoded=_json(latest)))


def _json(content: object) -> str:
    return msgspec.json.encode(content).decode()
