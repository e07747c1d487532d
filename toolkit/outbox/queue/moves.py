"""Every change of a row's status. Each statement names the status that it leaves, and does nothing to a row in another.

Rows are changed by primary key, because a statement on a range would wait on an application's uncommitted row.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Column, ColumnElement, Update, and_, delete, func, null, update

from toolkit.database.core import seconds_after
from toolkit.database.session import Session
from toolkit.documents.model.ids import chunked
from toolkit.outbox.rows import DONE, PARKED, PENDING, PROCESSING
from toolkit.outbox.statements import Statement, Value, given, is_among
from toolkit.outbox.tables import BY_PRIMARY_KEY, outbox

_IDS_PER_STATEMENT = 5000
_HIGHEST_COUNT_STORED = 255


def is_chosen_and(status: str | ColumnElement[Any]) -> ColumnElement[bool]:
    """For the rows in `ids`. A plain `=` would let PostgreSQL find them by reading every row of that status."""
    return and_(is_among(outbox.c.id, given("ids")), outbox.c.status.is_not_distinct_from(status))


def _leaving(status: str) -> Update:
    return update(outbox).with_hint(BY_PRIMARY_KEY, dialect_name="mysql").where(is_chosen_and(status))


def _leaving_owner() -> Update:
    """The stamp is cleared, so that it is only ever on a row that its poller has in hand."""
    is_its_row = outbox.c.claimed_by.is_not_distinct_from(given("owner"))
    return _leaving(PROCESSING).where(is_its_row).values(claimed_by=null())


def _counting(column: Column[int], more: ColumnElement[Any] | int) -> ColumnElement[Any]:
    return func.least(column + more, _HIGHEST_COUNT_STORED)


_released = _leaving_owner().values(status=PENDING, locked_at=null())

CLAIM = Statement(
    _leaving(PENDING).values(status=PROCESSING, locked_at=func.now(), claimed_by=given("owner"))
)
COMPLETE = Statement(_leaving_owner().values(status=DONE, processed_at=func.now(), error=null()))
COMPLETE_UNCLAIMED = Statement(_leaving(PENDING).values(status=DONE, processed_at=func.now()))
RELEASE = Statement(_released)
RELEASE_AFTER_CRASH = Statement(_released.values(crashes=_counting(outbox.c.crashes, 1)))
RELEASE_WITHOUT_NOTE = Statement(_released.values(error=null()))
LEAVE_WITH_NOTE = Statement(_leaving_owner().values(error=given("note"), crashes=0))
RETRY_LATER = Statement(
    _released.values(
        retry_count=outbox.c.retry_count + 1,
        retry_after=seconds_after(func.now(), given("delay")),
        error=given("note"),
        crashes=0,
    )
)
PARK = Statement(
    _leaving_owner().values(
        status=PARKED,
        processed_at=func.now(),
        retry_count=_counting(outbox.c.retry_count, given("attempts")),
        error=given("note"),
        crashes=0,
    )
)
REQUEUE = Statement(
    _leaving(PARKED).values(
        status=PENDING, retry_count=0, retry_after=null(), locked_at=null(), processed_at=null(), error=null()
    )
)
# Only the form of DELETE that names its table twice takes an index hint.
DELETE = Statement(
    delete(outbox)
    .prefix_with(outbox.name, dialect="mysql")
    .with_hint(BY_PRIMARY_KEY, dialect_name="mysql")
    .where(is_chosen_and(given("status")))
)


def move(session: Session, statement: Statement, ids: Iterable[int], **values: Value) -> int:
    """Returns how many of the rows it applied to."""
    return sum(session.execute(statement(ids=chunk, **values)) for chunk in chunked(ids, _IDS_PER_STATEMENT))
