"""Delete done rows that are past their retention. Nothing else is ever pruned."""

import time
from collections.abc import Iterator

from toolkit.database.session import Session
from toolkit.database.sql import all_of
from toolkit.outbox.settle import delete_rows

ROWS_PER_BATCH = 1000


def prune(session: Session, retention: float, *, is_thorough: bool = True) -> Iterator[int]:
    """Yields how many rows each batch deleted.

    Rows are finished roughly in id order, so a pass that is not thorough ends at the first batch with nothing
    to delete. What it leaves is reached by a later pass.
    """
    ((cutoff, newest),) = session.rows(
        f"SELECT NOW() - INTERVAL {int(retention)} SECOND, (SELECT COALESCE(MAX(id), 0) FROM reindex_outbox)"
    )
    is_old = f"COALESCE(processed_at, created_at) <= '{cutoff}'"
    wanted = all_of([f"id <= {newest}", "status = 'done'", is_old if is_thorough else None])
    after = 0
    # A plain read, which locks nothing; the rows then go by primary key.
    while rows := session.rows(
        f"SELECT id, {is_old} FROM reindex_outbox FORCE INDEX (PRIMARY) "
        f"WHERE id > {after} AND {wanted} ORDER BY id LIMIT {ROWS_PER_BATCH}"
    ):
        after, expired = rows[-1][0], [row_id for row_id, is_expired in rows if is_expired]
        if not expired:
            return
        started = time.monotonic()
        yield delete_rows(session, expired, "done")
        # As long again, so that half of the server's attention stays with the application.
        time.sleep(time.monotonic() - started)
