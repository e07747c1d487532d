"""Let the server pick out the few rows of a large outbox that may concern one document."""

from collections.abc import Sequence

from toolkit.database.session import Session
from toolkit.database.sql import literal, row_of
from toolkit.database.tables import Kind
from toolkit.documents.entity import Entity
from toolkit.documents.ids import Id

_FINISHED_ROWS_SEARCHED = 50_000
# An outbox made by someone else may not check that the column is JSON.
_LISTED_IDS = (
    "JSON_TABLE(IF(JSON_VALID(entity_ids), entity_ids, '[]'), '$[*]' "
    "COLUMNS (listed TEXT CHARACTER SET utf8mb4 PATH '$')) AS ids"
)


def unfinished_candidates(session: Session, entity: Entity, subject: Id, *statuses: str) -> Sequence[int]:
    """The ids of rows that list the document or are lazy, newest first."""
    return _row_ids(
        session,
        entity,
        f"status IN {row_of(map(literal, statuses))} AND (listed IS NULL OR {_is_listed(entity, subject)})",
    )


def finished_candidates(session: Session, entity: Entity, subject: Id) -> Sequence[int]:
    """A lazy row is left out: it would be resolved as things are now, and its children carry the ids."""
    after = session.value("SELECT COALESCE(MAX(id), 0) FROM reindex_outbox") - _FINISHED_ROWS_SEARCHED
    wanted = f"id > {after} AND status = 'done' AND {_is_listed(entity, subject)}"
    return _row_ids(session, entity, wanted, hint="FORCE INDEX (PRIMARY)")


def _is_listed(entity: Entity, subject: Id) -> str:
    """In any spelling that the key's column takes for the same, such as a UUID without its dashes."""
    key = entity.key
    listed = f"CAST(listed AS {key.declared_type})" if key.kind is Kind.OTHER else key.from_key("listed")
    return f"{listed} = {key.key_literal(subject)}"


def _row_ids(session: Session, entity: Entity, condition: str, hint: str = "") -> Sequence[int]:
    rows = session.stream(
        f"SELECT id FROM reindex_outbox {hint} LEFT JOIN {_LISTED_IDS} ON TRUE "
        f"WHERE entity_type = {literal(entity.name)} AND {condition}"
    )
    return sorted({row[0] for row in rows}, reverse=True)
