"""The record of a rebuild in progress, and the signals that other writers leave for it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.database.sql import literal, row_of
from toolkit.outbox.rows import INSERT_INTO, OutboxRow


class Rebuild(NamedTuple):
    entity_type: str
    index_name: str
    definition: str


def find_rebuild(session: Session, entity_type: str) -> Rebuild | None:
    rows = session.rows(
        "SELECT entity_type, index_name, definition FROM reindex_rebuild WHERE entity_type = %s",
        (entity_type,),
    )
    return Rebuild(*rows[0]) if rows else None


def begin_rebuild(session: Session, rebuild: Rebuild) -> None:
    session.execute(
        "INSERT INTO reindex_rebuild (entity_type, index_name, definition) VALUES (%s, %s, %s)", rebuild
    )


def leave_for_replay(
    session: Session, rebuild: Rebuild, signals: Collection[tuple[str, str, str | None]]
) -> bool:
    """Each signal is an event type, ids and metadata. False if the rebuild has ended and would not see them."""
    listed = " UNION ALL ".join(
        f"SELECT {literal(event_type)} AS event_type, {literal(ids)} AS ids, {literal(metadata)} AS metadata"
        for event_type, ids, metadata in signals
    )
    # One statement, so that a paused writer cannot hold the lock that end_rebuild waits for.
    return bool(
        session.execute(
            "INSERT INTO reindex_replay (entity_type, event_type, entity_ids, metadata) "
            f"SELECT entity_type, event_type, ids, metadata FROM reindex_rebuild, ({listed}) AS signals "
            f"WHERE entity_type = {literal(rebuild.entity_type)} "
            f"AND index_name = {literal(rebuild.index_name)} LOCK IN SHARE MODE"
        )
    )


def replay_pages(session: Session, entity_type: str) -> Iterator[list[OutboxRow]]:
    """The signals left so far. Each page is forgotten when the next one is asked for."""
    newest = session.value("SELECT MAX(id) FROM reindex_replay WHERE entity_type = %s", (entity_type,))
    while rows := session.rows(
        "SELECT id, entity_type, event_type, entity_ids, metadata, 0, NULL FROM reindex_replay "
        "WHERE entity_type = %s AND id <= %s ORDER BY id LIMIT 200",
        (entity_type, newest),
    ):
        yield list(map(OutboxRow._make, rows))
        session.execute(f"DELETE FROM reindex_replay WHERE id IN {row_of(str(row[0]) for row in rows)}")


def end_rebuild(session: Session, entity_type: str, *, queue_leftovers: bool) -> None:
    """Signals left at the last moment become ordinary outbox rows, unless their index is being dropped."""
    with session.transaction():
        session.execute("DELETE FROM reindex_rebuild WHERE entity_type = %s", (entity_type,))
        for page in replay_pages(session, entity_type):
            if queue_leftovers:
                values = (row_of(map(literal, (entity_type, *row.signal))) for row in page)
                session.execute(f"{INSERT_INTO} VALUES {', '.join(values)}")
