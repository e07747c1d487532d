"""Every change of a row's status. Each statement names the status that it leaves, and does nothing to a row in another.

Rows are changed by primary key, because a statement on a range would wait on an application's uncommitted row.
"""

from collections.abc import Iterable

from sqlalchemy import Update, delete, func, null, update

from toolkit.database.session import Session
from toolkit.documents.model.ids import chunked
from toolkit.outbox.rows import DONE, PARKED, PENDING, PROCESSING
from toolkit.outbox.statements import Statement, Value, given, is_among, seconds_after
from toolkit.outbox.tables import BY_PRIMARY_KEY, outbox

_IDS_PER_STATEMENT = 5000
_MOST_ATTEMPTS_STORED = 255


def _leaving(status: str) -> Update:
    is_chosen = is_among(outbox.c.id, given("ids"))
    return update(outbox).with_hint(BY_PRIMARY_KEY).where(is_chosen, outbox.c.status == status)


CLAIM = Statement(_leaving(PENDING).values(status=PROCESSING, locked_at=func.now()))
COMPLETE = Statement(_leaving(PROCESSING).values(status=DONE, processed_at=func.now(), error=null()))
COMPLETE_UNCLAIMED = Statement(_leaving(PENDING).values(status=DONE, processed_at=func.now()))
RELEASE = Statement(_leaving(PROCESSING).values(status=PENDING, locked_at=null()))
RELEASE_WITH_NOTE = Statement(
    _leaving(PROCESSING).values(status=PENDING, locked_at=null(), error=given("note"))
)
LEAVE_WITH_NOTE = Statement(_leaving(PROCESSING).values(error=given("note")))
RETRY_LATER = Statement(
    _leaving(PROCESSING).values(
        status=PENDING,
        locked_at=null(),
        retry_count=outbox.c.retry_count + 1,
        retry_after=seconds_after(func.now(), given("delay")),
        error=given("note"),
    )
)
PARK = Statement(
    _leaving(PROCESSING).values(
        status=PARKED,
        processed_at=func.now(),
        retry_count=func.least(outbox.c.retry_count + given("attempts"), _MOST_ATTEMPTS_STORED),
        error=given("note"),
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
    .prefix_with(outbox.name)
    .with_hint(BY_PRIMARY_KEY)
    .where(is_among(outbox.c.id, given("ids")), outbox.c.status == given("status"))
)


def move(session: Session, statement: Statement, ids: Iterable[int], **values: Value) -> int:
    """Returns how many of the rows it applied to."""
    return sum(session.execute(statement(ids=chunk, **values)) for chunk in chunked(ids, _IDS_PER_STATEMENT))
