"""Which server a connection has reached, and which of its tables cannot be read now."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

from toolkit.database.failures import Cause, DatabaseOutage
from toolkit.database.session import Session


class Identity(NamedTuple):
    database: str
    server: str
    address: str


def identify(session: Session) -> Identity:
    """Read afresh each time, because a proxy can move an open connection to another server."""
    server = hashlib.sha256(repr(session.server_traits()).encode()).hexdigest()[:16]
    return Identity(session.database_name, server, session.route)


def blocked_table(session: Session, names: Collection[str]) -> str | None:
    """The first that a session with a `table_wait` cannot read. The server's own error does not name it."""
    for name in names:
        try:
            session.rows(f"SELECT 1 FROM {session.dialect.table(name)} LIMIT 0")
        except DatabaseOutage as outage:
            if outage.cause is not Cause.LOCK_WAIT:
                raise
            return name
    return None
