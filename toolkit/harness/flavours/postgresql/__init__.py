"""PostgreSQL."""

import re
import select
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from toolkit.errors import needs_extra
from toolkit.harness.checker.schema import Column, Table
from toolkit.harness.flavours.flavour import Connection, Flavour, Phrases
from toolkit.harness.flavours.postgresql import copying, porting, schema, values, watching
from toolkit.harness.sql import quoted
from toolkit.harness.stack.servers import DatabaseServer

with needs_extra("postgresql", "PostgreSQL"):
    import psycopg
    from psycopg.pq import PollingStatus, TransactionStatus
    from psycopg.rows import tuple_row
    from psycopg.sql import Literal
    from psycopg.types.string import TextLoader

_ROLE = "toolkit"
_QUOTED = re.compile(r"""\bE'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|`((?:[^`]|``)*)`""", re.DOTALL)
_ENDS_A_TRANSACTION = re.compile(r"(?i)\s*(COMMIT|ROLLBACK|SAVEPOINT|RELEASE|SET TRANSACTION)\b")
# A wrong value; a constraint; a RAISE; a column that only numbers itself; a type that has no equality.
_SCHEMA_REFUSALS = ("22", "23", "P0", "428C9", "42883")
_SESSIONS = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
_LOCKS = """FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE datname = current_database() AND locktype = 'advisory'
        AND classid::bigint << 32 | objid::bigint = hashtextextended({}, 0)"""


class OwnFlavour(Flavour):
    scheme = "postgresql+psycopg"
    grammar = "postgres"
    error = psycopg.Error
    phrases = Phrases(
        version="SELECT split_part(current_setting('server_version'), ' ', 1)",
        session="SET TIME ZONE 'UTC'",
        uptime="SELECT extract(epoch FROM now() - pg_postmaster_start_time())",
        connection_id="SELECT pg_backend_pid()",
        tables=f"SELECT {schema.NAME} FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
        f"WHERE relkind IN ('r', 'p') AND NOT relispartition AND {schema.IS_THE_USERS} ORDER BY 1",
        create_database="CREATE DATABASE {}",
        drop_database="DROP DATABASE IF EXISTS {} WITH (FORCE)",
        rename_table="ALTER TABLE {} RENAME TO {}",
        empty_table="TRUNCATE {} CASCADE",
        slow_alter="ALTER TABLE {0} ADD harness_added int; ALTER TABLE {0} DROP harness_added",
        is_waiting_for_table=f"{_SESSIONS} AND pid = {{}} AND wait_event = 'relation'",
        # A write that breaks a deferred constraint must be refused then, and not take its transaction with it.
        begin="BEGIN; SET CONSTRAINTS ALL IMMEDIATE",
        select="SELECT",
        exact='({})::text COLLATE "C"',
        overriding="OVERRIDING SYSTEM VALUE",
        last_outbox_id="SELECT currval(pg_get_serial_sequence('reindex_outbox', 'id'))",
        local_lock="concat('harness.{}.', {})",
        lock="SELECT pg_advisory_lock(hashtextextended({}, 0))",
        unlock="SELECT pg_advisory_unlock(hashtextextended({}, 0))",
        relock="SELECT pg_advisory_unlock(key), pg_advisory_lock(key) FROM hashtextextended({}, 0) AS key",
        holder=f"SELECT min(pid) {_LOCKS} AND granted",
        is_waiting_for_expansion=f"SELECT 1 {_LOCKS.format("'harness.expansion.'")} AND NOT granted",
        is_standing_by=f"{_SESSIONS} AND wait_event = 'PgSleep'",
    )

    reflect = staticmethod(schema.reflect)
    column_for = staticmethod(schema.column_for)
    selected = staticmethod(values.selected)
    shown = staticmethod(values.shown)
    recording_moves = staticmethod(watching.recording_moves)
    gating_writes = staticmethod(watching.gating_writes)
    copy_and_swap = staticmethod(copying.copy_and_swap)
    copy_database = staticmethod(copying.copy_database)
    creating = staticmethod(porting.creating)

    def connect(self, server: DatabaseServer, database: str | None) -> Connection:
        return psycopg.connect(
            host=server.host,
            port=server.port,
            user=server.user,
            password=server.password,
            dbname=database or "postgres",
            autocommit=True,
        )

    def reconnect(self, connection: Connection) -> None:
        """A plain reset would keep the interpreter's lock, and so stop a relay that runs in this process."""
        link = connection.pgconn
        link.reset_start()
        while (state := link.reset_poll()) in (PollingStatus.READING, PollingStatus.WRITING):
            sockets = [link.socket]
            select.select(*((sockets, []) if state == PollingStatus.READING else ([], sockets)), [])
        link.nonblocking = 1

    def query(self, connection: Connection, sql: str, parameters: Any = None) -> Sequence[Any]:
        sql = _QUOTED.sub(_respelled, sql)
        cursor = psycopg.ClientCursor(connection, row_factory=tuple_row)
        for json_type in ("json", "jsonb"):
            cursor.adapters.register_loader(json_type, TextLoader)
        if connection.info.transaction_status is TransactionStatus.INTRANS and not _ENDS_A_TRANSACTION.match(
            sql
        ):
            try:
                cursor.execute(f"SAVEPOINT harness; {sql}\n; RELEASE harness", parameters).set_result(-2)
            except psycopg.Error as error:
                # A syntax error is met before the savepoint is made.
                if not connection.closed and error.sqlstate != "42601":
                    connection.execute("ROLLBACK TO harness; RELEASE harness")
                raise
        else:
            cursor.execute(sql, parameters).set_result(-1)
        return cursor.fetchall() if cursor.description else []

    def literal(self, connection: Connection, value: object) -> str:
        return Literal(value).as_string(connection)

    def is_refusal(self, error: Any) -> bool:
        return bool((error.sqlstate or "").startswith(_SCHEMA_REFUSALS))

    def kill(self, connection: Connection, victim: int) -> bool:
        return bool(self.query(connection, f"SELECT pg_terminate_backend({victim}, 10000)")[0][0])

    def application_account(self, admin: DatabaseServer) -> DatabaseServer:
        """It is no superuser and has no replication right, as on a managed service."""
        with admin.connect() as connection:
            if not self.query(connection, "SELECT 1 FROM pg_roles WHERE rolname = %s", [_ROLE]):
                self.query(connection, f"CREATE ROLE {_ROLE} LOGIN CREATEDB PASSWORD %s", [admin.password])
                # DROP DATABASE must be able to end whoever is still connected.
                self.query(connection, f"GRANT pg_signal_backend TO {_ROLE}")
        return replace(admin, user=_ROLE)

    def table_sql(self, name: str) -> str:
        return ".".join(map(quoted, name.split(".", 1)))

    def table_alias(self, name: str) -> str:
        return quoted(name.split(".", 1)[-1])

    def key_text(self, column: Column, stored: str) -> str:
        return f"({stored} AT TIME ZONE 'UTC')::text" if column.type == "timestamp" else f"{stored}::text"

    def collated(self, column: Column, value: str) -> str:
        return f"{value}::text::{column.charset} COLLATE {column.collation}"

    def one_row(self, table: Table, condition: str) -> str:
        if table.primary_key:
            return f"WHERE {condition}"
        return f"WHERE (tableoid, ctid) = (SELECT tableoid, ctid FROM {table.sql} WHERE {condition} LIMIT 1)"

    def shuffled(self, columns: str, seed: int) -> str:
        return f"hashtextextended(ROW({columns})::text, {seed})"


def _respelled(quoted_text: re.Match[str]) -> str:
    name = quoted_text[1]
    return quoted_text[0] if name is None else '"' + name.replace("``", "`").replace('"', '""') + '"'
