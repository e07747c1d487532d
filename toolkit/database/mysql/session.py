"""A session on MariaDB or MySQL."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any, cast

import pymysql
from pymysql.cursors import Cursor, SSCursor

from toolkit.database.failures import QueryError
from toolkit.database.mysql.results import result_of
from toolkit.database.mysql.sql import literal, quote
from toolkit.database.mysql.translation import PACKET_TOO_LARGE, translate
from toolkit.database.session import Finding, Session, TableStamp
from toolkit.database.sql import Row, Spelled, row_of
from toolkit.database.tables import Column, Table
from toolkit.errors import ToolkitError

# For SKIP LOCKED and JSON_TABLE, and on MySQL for CREATE TRIGGER IF NOT EXISTS.
_OLDEST = {"MariaDB": (10, 6), "MySQL": (8, 0, 29)}
_SURELY_ACCEPTED_BYTES = 2**18


def plain_cursor(connection: pymysql.Connection[Any]) -> Cursor:
    """It gives tuples, whatever the application has set its connection to give."""
    return Cursor(connection)


class OwnSession(Session):
    driver_error = pymysql.MySQLError
    sqlalchemy_url = "mysql+pymysql://"

    @property
    def is_open(self) -> bool:
        return bool(self._driver.open)

    def insert(self, sql: Spelled) -> int:
        with self._result(sql) as cursor:
            return int(cursor.lastrowid)

    def stream(self, sql: str | Spelled) -> Iterator[Row]:
        with self.translated_errors(), closing(SSCursor(self._driver)) as cursor:
            cursor.execute(self.text(sql))
            try:
                yield from cursor.fetchall_unbuffered()
            finally:
                if not self.is_open:
                    # PyMySQL would go on reading the result from a socket that it has closed.
                    cast(Any, cursor)._result.unbuffered_active = False

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        # A proxy would send a READ ONLY transaction to a replica, so a rollback does that job instead.
        with self.transaction("START TRANSACTION WITH CONSISTENT SNAPSHOT", end="ROLLBACK"):
            yield

    def alter_briefly(self, statement: str | Spelled, *, is_quick: bool) -> None:
        """A lock wait cannot be set below a second. MariaDB can cut short a statement that `is_quick` sooner."""
        limit = "SET STATEMENT max_statement_time = 0.25 FOR " if is_quick and self.is_mariadb else ""
        self.execute("SET SESSION lock_wait_timeout = 1")
        self.execute(limit + self.text(statement))
        # A rebuild goes on to read through this session, and should outwait the application's own DDL.
        self.execute("SET SESSION lock_wait_timeout = DEFAULT")

    def _run(self, sql: str, parameters: Any) -> Cursor:
        if (
            len(sql) > _SURELY_ACCEPTED_BYTES
            and len(sql.encode()) >= self.value("SELECT @@max_allowed_packet") - 1
        ):
            # The server would hang up, which looks like an outage and would be retried for ever.
            raise QueryError(PACKET_TOO_LARGE, "the query is larger than max_allowed_packet")
        cursor = plain_cursor(self._driver)
        cursor.execute(sql, parameters)
        return cursor

    def _translate(self, error: pymysql.MySQLError) -> ToolkitError:
        return translate(error, self._address)

    def _hang_up(self) -> None:
        self._driver._force_close()

    def take_lock(self, name: str, wait: int = 0) -> bool:
        return bool(self.value("SELECT GET_LOCK(%s, %s)", (name, wait)))

    def release_lock(self, name: str) -> None:
        self.execute("DO RELEASE_LOCK(%s)", (name,))

    def holds_lock(self, name: str) -> bool:
        return bool(self.value("SELECT IS_USED_LOCK(%s) = CONNECTION_ID()", (name,)))

    def lock_holders(self, names: Sequence[str]) -> list[int | None]:
        return list(self.rows(f"SELECT {', '.join(['IS_USED_LOCK(%s)'] * len(names))}", names)[0])

    def drop_when_silent(self, seconds: int) -> None:
        """A link can also fall silent in the middle of a request or a reply, where wait_timeout does not apply."""
        self.execute(
            f"SET wait_timeout = {seconds}, net_read_timeout = {seconds}, net_write_timeout = {seconds}"
        )

    @cached_property
    def server_version(self) -> str:
        # ProxySQL answers the exact text SELECT VERSION() itself, with a version of its own.
        return str(self.value("SELECT @@global.version AS server_version"))

    @property
    def is_mariadb(self) -> bool:
        return "MariaDB" in self.server_version

    def require_fit_server(self) -> None:
        require_recent_server(self.server_version)

    def _read_database_name(self) -> str:
        return str(self.value("SELECT IF(@@lower_case_table_names, LOWER(DATABASE()), DATABASE())"))

    @cached_property
    def _server_uuid_sql(self) -> str:
        known = self.rows("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('server_uuid', 'server_uid')")
        return f"@@{known[0][0]}" if known else "NULL"

    def server_traits(self) -> Row:
        # A copied data directory keeps MySQL's UUID, and older MariaDB has none, so the UUID is not enough.
        # FOR UPDATE keeps a proxy from asking a replica.
        return self.rows(
            f"SELECT @@hostname, @@port, @@datadir, @@server_id, {self._server_uuid_sql} FOR UPDATE"
        )[0]

    def started_at(self) -> int:
        ((_, uptime),) = self.rows("SHOW GLOBAL STATUS LIKE 'Uptime'")
        return int(self.value("SELECT UNIX_TIMESTAMP()")) - int(uptime)

    def description(self) -> str:
        cipher = self.rows("SHOW SESSION STATUS LIKE 'Ssl_cipher'")[0][1]
        product, version = "MariaDB" if self.is_mariadb else "MySQL", self.server_version.partition("-")[0]
        return f"{product} {version}, {'with' if cipher else 'without'} TLS"

    def findings(self) -> Iterator[Finding]:
        if self.rows("SHOW GLOBAL VARIABLES WHERE Variable_name = 'wsrep_on' AND Value = 'ON'"):
            detail = (
                "This is a Galera node. Its locks are its own, so a poller on another node would lead too."
            )
            yield Finding(False, detail, "Point every poller and command at one node.")
        if self.value("SELECT @@global.log_bin AND @@global.binlog_format = 'STATEMENT'"):
            detail = (
                "binlog_format is STATEMENT, under which InnoDB refuses the poller's READ COMMITTED writes."
            )
            yield Finding(True, detail, "SET GLOBAL binlog_format = 'ROW';")

    def is_read_only(self) -> bool:
        return self.value("SELECT @@global.read_only") not in (0, "OFF")

    def in_server_zone(self, utc: datetime) -> datetime | None:
        converted: datetime | None = self.value(
            "SELECT CONVERT_TZ(CAST(%s AS DATETIME), '+00:00', @@global.time_zone)", (utc,)
        )
        return converted

    def table_stamps(self, names: Collection[str]) -> dict[str, TableStamp]:
        rows = self.rows(
            f"SELECT TABLE_NAME, UNIX_TIMESTAMP(CREATE_TIME), AUTO_INCREMENT FROM {_tables_named(names)}"
        )
        return {name: TableStamp(str(created), next_id) for name, created, next_id in rows if name in names}

    def creation_times_sql(self, names: Collection[str]) -> str:
        created = "CAST(UNIX_TIMESTAMP(CREATE_TIME) AS CHAR)"
        return f"(SELECT JSON_OBJECTAGG(TABLE_NAME, {created}) FROM {_tables_named(names)})"

    def estimated_rows(self, table: Table) -> int:
        return int(self.value(f"SELECT TABLE_ROWS FROM {_tables_named([table.name])}") or 0)

    def index_names(self, table: str) -> set[str]:
        return {row[2] for row in self.rows(f"SHOW INDEX FROM {quote(table)}")}

    def read_types(self, queries: Sequence[str]) -> list[object]:
        return [self.described_rows(query) for query in queries]

    def result_of(self, table: Table, expression: str, name: str, *, is_point: bool) -> Column:
        return result_of(self, table, expression, name, is_point=is_point)

    def grant_sql(self, privileges: str, *tables: str) -> str:
        database, account = quote(self.value("SELECT DATABASE()")), self.account
        scopes = list(map(quote, tables)) or ["*"]
        return " ".join(f"GRANT {privileges} ON {database}.{scope} TO {account};" for scope in scopes)

    def grant_to_migrate_sql(self) -> str:
        return self.grant_sql("CREATE, ALTER, INSERT, UPDATE")

    @property
    def account(self) -> str:
        user, _, host = self.value("SELECT CURRENT_USER()").rpartition("@")
        return f"{quote(user)}@{quote(host)}"


def require_recent_server(reported: str) -> None:
    product = "MariaDB" if "MariaDB" in reported else "MySQL"
    # MariaDB may start with a false 5.5.5, for old replicas.
    version = tuple(map(int, re.findall(r"\d+", reported.removeprefix("5.5.5-"))[:3]))
    oldest = _OLDEST[product]
    if version < oldest:
        found, needed = (".".join(map(str, parts)) for parts in (version, oldest))
        raise ToolkitError(
            f"{product} {found} is too old: the toolkit needs SKIP LOCKED, among other things. "
            f"Upgrade to {needed} or later."
        )


def _tables_named(names: Collection[str]) -> str:
    return (
        "information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() "
        f"AND TABLE_NAME IN {row_of(map(literal, sorted(names)))}"
    )
