"""MariaDB and MySQL."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from toolkit.harness.checker.schema import Column, Table
from toolkit.harness.flavours.flavour import Connection, Flavour, Phrases
from toolkit.harness.flavours.mysql import copying, schema, values, watching
from toolkit.harness.sql import quoted
from toolkit.harness.stack.servers import DatabaseServer

# A wrong value; a SIGNAL; a duplicate or too deep a chain by way of a foreign key; a CHECK on either server.
_SCHEMA_REFUSALS = {1292, 1644, 1761, 1762, 3008, 3819, 4025}
_SESSIONS = "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = DATABASE()"


class OwnFlavour(Flavour):
    scheme = "mysql+pymysql"
    grammar = "mysql"
    error = pymysql.MySQLError
    phrases = Phrases(
        version="SELECT SUBSTRING_INDEX(VERSION(), '-', 1)",
        # Strict, so that a value is refused and never cut short; but stored zero dates can still be copied.
        session="SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES'",
        uptime="SHOW GLOBAL STATUS LIKE 'Uptime'",
        connection_id="SELECT CONNECTION_ID()",
        tables="SELECT table_name FROM information_schema.tables "
        "WHERE table_schema = DATABASE() AND table_type <> 'VIEW' ORDER BY 1",
        create_database="CREATE DATABASE {} CHARACTER SET utf8mb4",
        drop_database="DROP DATABASE IF EXISTS {}",
        rename_table="RENAME TABLE {} TO {}",
        empty_table="/*M! SET STATEMENT foreign_key_checks = 0 FOR */ "
        "DELETE /*+ SET_VAR(foreign_key_checks = OFF) */ FROM {}",
        slow_alter="ALTER TABLE {0} COMMENT 'altered', FORCE",
        is_waiting_for_table=f"{_SESSIONS} AND ID = {{}} AND STATE LIKE '%metadata lock'",
        begin="BEGIN",
        # MySQL's default buffer cannot sort rows that hold long text or JSON.
        select="SELECT /*+ SET_VAR(sort_buffer_size = 67108864) */",
        exact="CAST({} AS BINARY)",
        overriding="",
        last_outbox_id="SELECT LAST_INSERT_ID()",
        # A lock's name is server-wide, and MySQL allows it 64 characters.
        local_lock="CONCAT('harness.{}.', CRC32(DATABASE()), '.', CRC32({}))",
        lock="DO GET_LOCK({}, 3600)",
        unlock="DO RELEASE_LOCK({})",
        relock="DO RELEASE_LOCK({0}), GET_LOCK({0}, 3600)",
        holder="SELECT IS_USED_LOCK({})",
        is_waiting_for_expansion=f"{_SESSIONS} AND STATE = 'User lock' AND INFO LIKE '%expansion%'",
        is_standing_by=f"{_SESSIONS} AND STATE = 'User lock'",
    )

    reflect = staticmethod(schema.reflect)
    column_for = staticmethod(schema.column_for)
    selected = staticmethod(values.selected)
    shown = staticmethod(values.shown)
    recording_moves = staticmethod(watching.recording_moves)
    gating_writes = staticmethod(watching.gating_writes)
    copy_and_swap = staticmethod(copying.copy_and_swap)
    copy_database = staticmethod(copying.copy_database)

    def connect(self, server: DatabaseServer, database: str | None) -> Connection:
        return pymysql.connect(
            host=server.host,
            port=server.port,
            user=server.user,
            password=server.password,
            database=database,
            charset="utf8mb4",
            autocommit=True,
        )

    def reconnect(self, connection: Connection) -> None:
        with suppress(pymysql.MySQLError):
            connection.close()
        connection.connect()

    def query(self, connection: Connection, sql: str, parameters: Any = None) -> Sequence[Any]:
        with Cursor(connection) as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetchall()

    def literal(self, connection: Connection, value: object) -> str:
        return str(connection.escape(value))

    def is_refusal(self, error: Any) -> bool:
        return (
            isinstance(error, pymysql.IntegrityError | pymysql.DataError) or error.args[0] in _SCHEMA_REFUSALS
        )

    def kill(self, connection: Connection, victim: int) -> bool:
        try:
            self.query(connection, f"KILL {victim}")
        except pymysql.MySQLError as error:
            if error.args[0] != ER.NO_SUCH_THREAD:
                raise
            return False
        return True

    def table_sql(self, name: str) -> str:
        return quoted(name)

    def key_text(self, column: Column, stored: str) -> str:
        return f"CONCAT({stored})"

    def collated(self, column: Column, value: str) -> str:
        return f"CONVERT({value} USING {column.charset}) COLLATE {column.collation}"

    def one_row(self, table: Table, condition: str) -> str:
        return f"WHERE {condition} LIMIT 1"

    def shuffled(self, columns: str, seed: int) -> str:
        return f"RAND({seed})"

    def creating(self, statements: Sequence[str]) -> tuple[list[str], list[str]]:
        tables = ", ".join(re.findall(r"CREATE TABLE (\S+)", "\n".join(statements)))
        # Statistics lag behind a bulk load, and the first queries would be planned for empty tables.
        return ["SET foreign_key_checks = 0", *statements], [
            "SET foreign_key_checks = 1",
            f"ANALYZE TABLE {tables}",
        ]
