"""The SQL that runs inside an application's transaction, from a trigger or from the Python API.

It is written out and not made by SQLAlchemy. A trigger's name is a hash of its text, which must not change with a
library's version; and an application on a bare driver should not pay for importing SQLAlchemy.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from toolkit.database.dialect import Dialect
from toolkit.database.sql import Queryable, row_of
from toolkit.documents.model.ids import Id, chunked
from toolkit.outbox.rows import IDS_PER_ROW

OUTBOX_TABLE = "reindex_outbox"

_ROWS_PER_INSERT = 40


class NewRow(NamedTuple):
    entity_type: str
    event_type: str
    ids: list[Id]
    metadata: Mapping[str, Any] | None = None


def insert_into(dialect: Dialect) -> str:
    return f"INSERT INTO {dialect.own_table(OUTBOX_TABLE)} (entity_type, event_type, entity_ids, metadata)"


def trial_insert(dialect: Dialect) -> str:
    """It writes nothing, and is refused to a user who could not signal."""
    return f"EXPLAIN {insert_into(dialect)} VALUES ('', '', '[]', NULL)"


def rows_for_ids(
    entity_type: str,
    event_type: str,
    ids: Iterable[Id],
    metadata: Mapping[str, Any] | None = None,
    *,
    size: int = IDS_PER_ROW,
) -> Iterator[NewRow]:
    return (NewRow(entity_type, event_type, chunk, metadata) for chunk in chunked(ids, size))


def insert_rows(connection: Queryable, rows: Iterable[NewRow]) -> int:
    return insert_encoded(connection, map(_encoded, rows))


def insert_encoded(connection: Queryable, rows: Iterable[tuple[str, str, str, str | None]]) -> int:
    """Each row is an entity type, an event type, and its ids and metadata as JSON."""
    inserted = 0
    for chunk in chunked(rows, _ROWS_PER_INSERT):
        values = ", ".join(row_of(map(connection.dialect.literal, row)) for row in chunk)
        connection.rows(f"{insert_into(connection.dialect)} VALUES {values}")
        inserted += len(chunk)
    return inserted


def doubt_in_place_sql(dialect: Dialect, entity_type: str, reason: str) -> str:
    """For a trigger that finds no room for a new row."""
    return (
        f"UPDATE reindex_verification SET doubt = {dialect.literal(reason)}, doubts_raised = doubts_raised + 1 "
        f"WHERE entity_type = {dialect.literal(entity_type)}"
    )


def _encoded(row: NewRow) -> tuple[str, str, str, str | None]:
    metadata = None if row.metadata is None else json.dumps(row.metadata, ensure_ascii=False)
    return row.entity_type, row.event_type, msgspec.json.encode(row.ids).decode(), metadata
