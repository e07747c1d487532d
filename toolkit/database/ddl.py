"""Change a table that an application is writing to."""

import time

from toolkit.database.failures import Cause, DatabaseOutage
from toolkit.database.session import Session
from toolkit.database.sql import Spelled
from toolkit.errors import Outage

DDL_TIMEOUT = 24 * 3600
"""For a session that may build an index."""

_RESTS = (0.5, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 8)


def without_stalling_writers(
    session: Session, statement: str | Spelled, table: str, *, is_quick: bool = False
) -> None:
    """DDL waits for open transactions, and every new writer queues behind it. So wait briefly, and retry."""
    for rest in _RESTS:
        try:
            return session.alter_briefly(statement, is_quick=is_quick)
        except DatabaseOutage as outage:
            if outage.cause is not Cause.LOCK_WAIT:
                raise
            time.sleep(rest)
    raise Outage(f"A long transaction is using {table}. Run this again when it has ended.")
