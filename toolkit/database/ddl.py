"""Change a table that an application is writing to."""

import time

from toolkit.database.failures import LOCK_WAIT_TIMEOUT, STATEMENT_TIMEOUT, DatabaseOutage
from toolkit.database.session import Session
from toolkit.errors import Outage

DDL_TIMEOUT = 24 * 3600
"""For a session that may build an index."""

_RESTS = (0.5, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 8)


def without_stalling_writers(session: Session, statement: str, table: str, *, is_quick: bool = False) -> None:
    """DDL waits for open transactions, and every new writer queues behind it. So wait briefly, and retry.

    A lock wait cannot be set below a second. MariaDB can cut short a statement that `is_quick` sooner.
    """
    session.execute("SET SESSION lock_wait_timeout = 1")
    if is_quick and session.is_mariadb:
        statement = f"SET STATEMENT max_statement_time = 0.25 FOR {statement}"
    for rest in _RESTS:
        try:
            session.execute(statement)
        except DatabaseOutage as outage:
            if outage.code not in (LOCK_WAIT_TIMEOUT, STATEMENT_TIMEOUT):
                raise
            time.sleep(rest)
        else:
            # A rebuild goes on to read through this session, and should outwait the application's own DDL.
            session.execute("SET SESSION lock_wait_timeout = DEFAULT")
            return
    raise Outage(f"A long transaction is using {table}. Run this again when it has ended.")
