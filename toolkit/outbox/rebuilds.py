"""The record of a rebuild in progress, and the signals that other writers leave for it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import column, delete, func, insert, select, text

from toolkit.database.session import Session
from toolkit.outbox import tables
from toolkit.outbox.rows import OutboxRow
from toolkit.outbox.signals import insert_encoded
from toolkit.outbox.statements import Sql, Statement, given, is_among
from toolkit.outbox.tables import replay

_is_the_rebuild = tables.rebuild.c.entity_type == given("type")
_is_for_the_rebuild = replay.c.entity_type == given("type")
_signal_columns = [replay.c.entity_type, replay.c.event_type, replay.c.entity_ids, replay.c.metadata]
_signals = (
    text(":signals").columns(column("event_type"), column("ids"), column("metadata")).subquery("signals")
)

_FIND_REBUILD = Statement(select(tables.rebuild).where(_is_the_rebuild))
_BEGIN_REBUILD = Statement(
    insert(tables.rebuild).values(
        entity_type=given("type"), index_name=given("index"), definition=given("hash")
    )
)
_END_REBUILD = Statement(delete(tables.rebuild).where(_is_the_rebuild))
# It is one statement, so that a paused writer cannot hold the lock that _END_REBUILD waits for.
_LEAVE_IF_REBUILDING = Statement(
    insert(replay).from_select(
        _signal_columns,
        select(tables.rebuild.c.entity_type, _signals)
        .where(_is_the_rebuild, tables.rebuild.c.index_name == given("index"))
        .with_for_update(read=True, of=tables.rebuild),
    )
)
_NEWEST_SIGNAL = Statement(select(func.max(replay.c.id)).where(_is_for_the_rebuild))
_OLDEST_SIGNALS = Statement(
    select(replay.c.id, *_signal_columns)
    .where(_is_for_the_rebuild, replay.c.id <= given("newest"))
    .order_by(replay.c.id)
    .limit(200)
)
_FORGET_SIGNALS = Statement(delete(replay).where(is_among(replay.c.id, given("ids"))))


class Rebuild(NamedTuple):
    entity_type: str
    index_name: str
    definition: str


def find_rebuild(session: Session, entity_type: str) -> Rebuild | None:
    rows = session.rows(_FIND_REBUILD(type=entity_type))
    return Rebuild(*rows[0]) if rows else None


def begin_rebuild(session: Session, rebuild: Rebuild) -> None:
    session.execute(
        _BEGIN_REBUILD(type=rebuild.entity_type, index=rebuild.index_name, hash=rebuild.definition)
    )


def leave_for_replay(
    session: Session, rebuild: Rebuild, signals: Collection[tuple[str, str, str | None]]
) -> bool:
    """Each signal is an event type, ids and metadata. False if the rebuild has ended and would not see them."""
    literal, as_json = session.dialect.literal, session.dialect.json_literal
    listed = " UNION ALL ".join(
        f"SELECT {literal(event_type)} AS event_type, {as_json(ids)} AS ids, {as_json(metadata)} AS metadata"
        for event_type, ids, metadata in signals
    )
    leaving = _LEAVE_IF_REBUILDING(type=rebuild.entity_type, index=rebuild.index_name, signals=Sql(listed))
    return bool(session.execute(leaving))


def replay_pages(session: Session, entity_type: str) -> Iterator[list[OutboxRow]]:
    """The signals left so far. Each page is forgotten when the next one is asked for."""
    newest = session.value(_NEWEST_SIGNAL(type=entity_type))
    while True:
        rows = session.rows(_OLDEST_SIGNALS(type=entity_type, newest=newest))
        if not rows:
            return
        page = [OutboxRow(*row) for row in rows]
        yield page
        session.execute(_FORGET_SIGNALS(ids=[row.id for row in page]))


def end_rebuild(session: Session, entity_type: str, *, queue_leftovers: bool) -> None:
    """Signals left at the last moment become ordinary outbox rows, unless their index is being dropped."""
    with session.transaction():
        session.execute(_END_REBUILD(type=entity_type))
        for page in replay_pages(session, entity_type):
            if queue_leftovers:
                insert_encoded(session, ((entity_type, *row.signal) for row in page))
