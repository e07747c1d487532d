"""Which server a connection has reached, and what that server says of its tables."""

import hashlib
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from toolkit.database.failures import LOCK_WAIT_TIMEOUT, DatabaseOutage
from toolkit.database.session import Session
from toolkit.database.sql import literal, quote, row_of


class Identity(NamedTuple):
    database: str
    server: str
    address: str


class TableStamp(NamedTuple):
    created: str
    """It changes with every ALTER TABLE, and when another table takes the name."""
    next_id: int | None
    """TRUNCATE starts it again."""


def identify(session: Session) -> Identity:
    """Read afresh each time, because a proxy can move an open connection to another server."""
    # A copied data directory keeps MySQL's UUID, and older MariaDB has none, so the UUID is not enough.
    # FOR UPDATE keeps a proxy from asking a replica.
    (traits,) = session.rows(
        f"SELECT @@hostname, @@port, @@datadir, @@server_id, {session.server_uuid_sql} FOR UPDATE"
    )
    server = hashlib.sha256(repr(traits).encode()).hexdigest()[:16]
    return Identity(session.database_name, server, session.route)


def started_at(session: Session) -> int:
    """By the server's clock. It takes two statements, and so is only right to a second or two."""
    ((_, uptime),) = session.rows("SHOW GLOBAL STATUS LIKE 'Uptime'")
    return int(session.value("SELECT UNIX_TIMESTAMP()")) - int(uptime)


def _tables_named(names: Collection[str]) -> str:
    return (
        "information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() "
        f"AND TABLE_NAME IN {row_of(map(literal, sorted(names)))}"
    )


def table_stamps(session: Session, names: Collection[str]) -> dict[str, TableStamp]:
    rows = session.rows(
        f"SELECT TABLE_NAME, UNIX_TIMESTAMP(CREATE_TIME), AUTO_INCREMENT FROM {_tables_named(names)}"
    )
    return {name: TableStamp(str(created), next_id) for name, created, next_id in rows if name in names}


def estimated_rows(session: Session, name: str) -> int:
    return int(session.value(f"SELECT TABLE_ROWS FROM {_tables_named([name])}") or 0)


def creation_times_sql(names: Collection[str]) -> str:
    """A subquery that gives each table's TableStamp.created, as a JSON object."""
    created = "CAST(UNIX_TIMESTAMP(CREATE_TIME) AS CHAR)"
    return f"(SELECT JSON_OBJECTAGG(TABLE_NAME, {created}) FROM {_tables_named(names)})"


def blocked_table(session: Session, names: Collection[str]) -> str | None:
    """The first that a session with a `table_wait` cannot read. The server's own error does not name it."""
    for name in names:
        try:
            session.rows(f"SELECT 1 FROM {quote(name)} LIMIT 0")
        except DatabaseOutage as outage:
            if outage.code != LOCK_WAIT_TIMEOUT:
                raise
            return name
    return None


def is_read_only(session: Session) -> bool:
    return session.value("SELECT @@global.read_only") not in (0, "OFF")


def in_server_zone(session: Session, utc: datetime) -> datetime | None:
    converted: datetime | None = session.value(
        "SELECT CONVERT_TZ(CAST(%s AS DATETIME), '+00:00', @@global.time_zone)", (utc,)
    )
    return converted
