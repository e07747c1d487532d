"""Delete done rows that are past their retention. Nothing else is ever pruned."""

import time
from collections.abc import Iterator

from sqlalchemy import func, select

from toolkit.database.core import seconds_after
from toolkit.database.session import Session
from toolkit.outbox.queue.moves import DELETE, move
from toolkit.outbox.rows import DONE
from toolkit.outbox.statements import Statement, given
from toolkit.outbox.tables import BY_PRIMARY_KEY, outbox

ROWS_PER_BATCH = 1000

_is_expired = func.coalesce(outbox.c.processed_at, outbox.c.created_at) <= given("cutoff")
# This is a plain read, which locks nothing. The rows then go by primary key.
_done = (
    select(outbox.c.id, _is_expired)
    .with_hint(outbox, BY_PRIMARY_KEY, "mysql")
    .where(outbox.c.id > given("after"), outbox.c.id <= given("newest"), outbox.c.status == DONE)
    .order_by(outbox.c.id)
    .limit(given("size"))
)

_CUTOFF_AND_NEWEST_ID = Statement(
    select(seconds_after(func.now(), -given("retention")), func.coalesce(func.max(outbox.c.id), 0))
)
_NEXT_DONE = Statement(_done)
_NEXT_EXPIRED = Statement(_done.where(_is_expired))


def prune(session: Session, retention: float, *, is_thorough: bool = True) -> Iterator[int]:
    """Yields how many rows each batch deleted.

    Rows are finished roughly in id order, so a pass that is not thorough ends at the first batch with nothing
    to delete. What it leaves is reached by a later pass.
    """
    ((cutoff, newest),) = session.rows(_CUTOFF_AND_NEWEST_ID(retention=int(retention)))
    next_batch = _NEXT_EXPIRED if is_thorough else _NEXT_DONE
    after = 0
    while True:
        rows = session.rows(next_batch(cutoff=cutoff, after=after, newest=int(newest), size=ROWS_PER_BATCH))
        expired = [row_id for row_id, is_expired in rows if is_expired]
        if not expired:
            return
        after = rows[-1][0]
        started = time.monotonic()
        yield move(session, DELETE, expired, status=DONE)
        # It rests as long again, so that half of the server's attention stays with the application.
        time.sleep(time.monotonic() - started)
