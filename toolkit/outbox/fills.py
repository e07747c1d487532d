"""The record of a backfill, a rebuild or a reconcile, and of the key ranges that it has finished."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import delete, func, select, update

from toolkit.database.session import Session
from toolkit.documents.read.keys import KeyRange
from toolkit.outbox.lock import is_taken, lock_name
from toolkit.outbox.statements import Statement, given, upsert
from toolkit.outbox.tables import fill, key_range
from toolkit.outbox.verification import Start

JobName = Literal["backfill", "rebuild", "reconcile"]

_is_the_fill = (fill.c.entity_type == given("type"), fill.c.job == given("name"))
_is_of_the_run = key_range.c.run == given("of_run")
_documents = select(func.coalesce(func.sum(key_range.c.documents), 0)).where(key_range.c.run == fill.c.run)

_SAVE_FILL = upsert(
    fill,
    {"entity_type": given("type"), "job": given("name")},
    run=given("of_run"),
    outset=given("encoded"),
    is_done=False,
)
_FIND_FILL = Statement(select(fill.c.run, fill.c.outset, fill.c.is_done).where(*_is_the_fill))
_UNFINISHED_FILLS = Statement(
    select(fill.c.entity_type, fill.c.job, fill.c.run, fill.c.outset, _documents.scalar_subquery()).where(
        ~fill.c.is_done
    )
)
_MARK_DONE = Statement(update(fill).where(fill.c.run == given("of_run")).values(is_done=True))
_FORGET_FILL = Statement(delete(fill).where(*_is_the_fill))
_SAVE_RANGE = upsert(
    key_range,
    {"run": given("of_run"), "number": given("place")},
    bounds=given("keys"),
    documents=given("count"),
    result=given("encoded"),
)
_RANGES = Statement(
    select(key_range.c.bounds, key_range.c.result).where(_is_of_the_run).order_by(key_range.c.number)
)
_HAND_RANGES_OVER = Statement(update(key_range).where(_is_of_the_run).values(run=given("to_run")))
_FORGET_STRAY_RANGES = Statement(delete(key_range).where(key_range.c.run.not_in(select(fill.c.run))))


class Outset(msgspec.Struct, frozen=True):
    """How things stood when the first process of a run began."""

    definition: str
    """A hash of the entity's definition and mapping."""
    start: Start
    total: int
    notes: dict[str, Any]
    """Whatever else its command must remember."""


class Fill(NamedTuple):
    run: int
    outset: Outset
    is_done: bool = False
    """This entity is finished, though the command had others left."""


@dataclass
class FillProgress:
    entity_type: str
    job: str
    documents: int
    total: int
    is_running: bool


def fill_lock_name(session: Session, run: int) -> str:
    return lock_name(session, f"fill.{run}")


def find_fill(session: Session, job: JobName, entity_type: str) -> Fill | None:
    rows = session.rows(_FIND_FILL(type=entity_type, name=job))
    if not rows:
        return None
    run, outset, is_done = rows[0]
    return Fill(run, msgspec.json.decode(outset, type=Outset), bool(is_done))


def save_fill(
    session: Session, job: JobName, entity_type: str, saved: Fill, succeeds: int | None = None
) -> None:
    """A run that `succeeds` another takes its ranges, so that what the other may still record counts for nothing."""
    with session.transaction():
        encoded = msgspec.json.encode(saved.outset).decode()
        session.execute(_SAVE_FILL(type=entity_type, name=job, of_run=saved.run, encoded=encoded))
        if succeeds is not None:
            session.execute(_HAND_RANGES_OVER(of_run=succeeds, to_run=saved.run))


def mark_done(session: Session, run: int) -> None:
    session.execute(_MARK_DONE(of_run=run))


def forget_fill(session: Session, job: JobName, entity_type: str) -> None:
    if session.execute(_FORGET_FILL(type=entity_type, name=job)):
        session.execute(_FORGET_STRAY_RANGES())


def save_range(
    session: Session, run: int, number: int, keys: KeyRange, documents: int = 0, result: str | None = None
) -> None:
    bounds = msgspec.json.encode(keys).decode()
    session.execute(_SAVE_RANGE(of_run=run, place=number, keys=bounds, count=documents, encoded=result))


def read_ranges(session: Session, run: int) -> list[tuple[KeyRange, str | None]]:
    """In key order, each with its result if it was finished."""
    rows = session.rows(_RANGES(of_run=run))
    return [(msgspec.json.decode(bounds, type=KeyRange), result) for bounds, result in rows]


def unfinished_fills(session: Session) -> list[FillProgress]:
    return [
        FillProgress(
            entity_type,
            job,
            int(documents),
            max(msgspec.json.decode(outset, type=Outset).total, int(documents)),
            is_taken(session, fill_lock_name(session, run)),
        )
        for entity_type, job, run, outset, documents in session.rows(_UNFINISHED_FILLS())
    ]
