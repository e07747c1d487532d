"""The record of a rebuild in progress, and the ids that other writers leave for it."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.database.sql import row_of
from toolkit.documents.ids import Id
from toolkit.outbox.rows import DIRECT, insert_rows, rows_for_ids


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


def leave_for_replay(session: Session, rebuild: Rebuild, ids: Iterable[Id]) -> bool:
    """False if the rebuild has ended, so that nobody would replay them."""
    return bool(
        session.execute(
            "INSERT INTO reindex_replay (entity_type, entity_ids) SELECT entity_type, %s FROM reindex_rebuild "
            "WHERE entity_type = %s AND index_name = %s LOCK IN SHARE MODE",
            (json.dumps(list(ids)), rebuild.entity_type, rebuild.index_name),
        )
    )


def replay_pages(session: Session, entity_type: str) -> Iterator[list[Id]]:
    """The ids left so far. Each page is forgotten when the next one is asked for."""
    newest = session.value("SELECT MAX(id) FROM reindex_replay WHERE entity_type = %s", (entity_type,))
    while rows := session.rows(
        "SELECT id, entity_ids FROM reindex_replay WHERE entity_type = %s AND id <= %s ORDER BY id LIMIT 200",
        (entity_type, newest),
    ):
        yield list(dict.fromkeys(document_id for _, ids in rows for document_id in json.loads(ids)))
        session.execute(f"DELETE FROM reindex_replay WHERE id IN {row_of(str(row[0]) for row in rows)}")


def end_rebuild(session: Session, entity_type: str, *, queue_leftovers: bool) -> None:
    """Ids left at the last moment become ordinary outbox rows, unless their index is being dropped."""
    with session.transaction():
        session.execute("DELETE FROM reindex_rebuild WHERE entity_type = %s", (entity_type,))
        for ids in replay_pages(session, entity_type):
            if queue_leftovers:
                insert_rows(session, rows_for_ids(entity_type, DIRECT, ids))
