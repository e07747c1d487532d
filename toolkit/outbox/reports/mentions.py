"""Find the rows of a large outbox that concern an entity, or one of its documents."""

from array import array
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import column, or_, select, true

from toolkit.database.core import phrase
from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.outbox.reports.progress import newest_id
from toolkit.outbox.rows import DONE, OutboxRow
from toolkit.outbox.statements import Bound, Sql, Statement, given, is_among
from toolkit.outbox.tables import BY_PRIMARY_KEY, ROW_COLUMNS, outbox

_FINISHED_ROWS_SEARCHED = 50_000
_ROWS_PER_PAGE = 500

_listed_ids = phrase("listed_items", outbox.c.entity_ids).alias("ids")
_ids_of_type = select(outbox.c.id).where(outbox.c.entity_type == given("entity_type"))
_with_listed_ids = _ids_of_type.select_from(outbox.outerjoin(_listed_ids, true()))
_has_status = is_among(outbox.c.status, given("statuses"))
_lists_subject = given("listed_key") == given("subject")

# The order is an expression, so that the server sorts these few rather than walk every row by primary key.
_IDS_IN_ORDER = Statement(_ids_of_type.where(_has_status).order_by(outbox.c.id + 0))
_IDS_LISTING_OR_LAZY = Statement(
    _with_listed_ids.where(_has_status, or_(column("listed").is_(None), _lists_subject))
)
_DONE_IDS_LISTING = Statement(
    _with_listed_ids.with_hint(outbox, BY_PRIMARY_KEY, "mysql").where(
        outbox.c.id > given("after"), outbox.c.status == DONE, _lists_subject
    )
)
_ROWS_BY_ID = Statement(select(*ROW_COLUMNS).where(is_among(outbox.c.id, given("ids"))))
_STATUS_OF_ROW = Statement(select(outbox.c.status).where(outbox.c.id == given("row_id")))


def row_ids_in(session: Session, entity: Entity, *statuses: str) -> Sequence[int]:
    """Oldest first."""
    rows = session.stream(_IDS_IN_ORDER(entity_type=entity.name, statuses=statuses))
    return array("Q", (row[0] for row in rows))


def rows_by_id(session: Session, row_ids: Iterable[int]) -> Iterator[list[OutboxRow]]:
    for page in chunked(row_ids, _ROWS_PER_PAGE):
        yield sorted(map(OutboxRow._make, session.rows(_ROWS_BY_ID(ids=page))))


def status_of(session: Session, row_id: int) -> str | None:
    status: str | None = session.value(_STATUS_OF_ROW(row_id=row_id))
    return status


def unfinished_candidates(session: Session, entity: Entity, subject: Id, *statuses: str) -> Sequence[int]:
    """The ids of rows that list the document or are lazy, newest first."""
    return _newest_first(session, _IDS_LISTING_OR_LAZY(**_naming(entity, subject), statuses=statuses))


def finished_candidates(session: Session, entity: Entity, subject: Id) -> Sequence[int]:
    """A lazy row is left out: it would be resolved as things are now, and its children carry the ids."""
    after = newest_id(session) - _FINISHED_ROWS_SEARCHED
    return _newest_first(session, _DONE_IDS_LISTING(**_naming(entity, subject), after=after))


def _naming(entity: Entity, subject: Id) -> dict[str, str]:
    """A row may list it in any spelling that the key's column takes for the same, such as a UUID without dashes."""
    if not entity.key.is_plain:
        return {"entity_type": entity.name, "listed_key": Sql("listed"), "subject": str(subject)}
    (key,) = entity.key.columns
    listed = key.dialect.from_any_text(key, "listed")
    return {"entity_type": entity.name, "listed_key": Sql(listed), "subject": Sql(key.key_literal(subject))}


def _newest_first(session: Session, finding: Bound) -> Sequence[int]:
    return sorted({row[0] for row in session.stream(finding)}, reverse=True)
