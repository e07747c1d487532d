"""A session on PostgreSQL."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from toolkit.database.failures import not_now
from toolkit.database.postgresql.catalog import column_of_type
from toolkit.database.postgresql.connection import own_cursor
from toolkit.database.postgresql.dialect import PARTS, PostgreSQL
from toolkit.database.postgresql.translation import translate
from toolkit.database.postgresql.waking import MAY_NOTIFY, channel, lock_key
from toolkit.database.session import Finding, Session, TableStamp
from toolkit.database.sql import Row, Spelled
from toolkit.database.tables import Column, Table
from toolkit.errors import ToolkitError

_SAVEPOINT = "SAVEPOINT reindex_reading"
_ROWS_PER_FETCH = 2000
_LOCK_LOOK_SECONDS = 0.1
_HOLDER = """(SELECT min(pid) FROM held WHERE key = {})"""
_HELD = """WITH held AS MATERIALIZED (
    SELECT pid, classid::bigint << 32 | objid::bigint AS key FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"""
# Rows can come, go or change with no trigger when any of these does: the files, the columns, an enum's labels.
_STAMP = f"""md5(concat(
    (SELECT string_agg(oid || ' ' || relfilenode, ',' ORDER BY oid) FROM pg_class
        WHERE oid IN ({PARTS.format("named")})),
    (SELECT string_agg(concat_ws(' ', attnum, attname, atttypid,
        (SELECT string_agg(enumlabel, ',' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = atttypid)),
        ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = named AND attnum > 0)))"""


def plain_cursor(connection: psycopg.Connection[Any]) -> psycopg.Cursor[Any]:
    """It gives tuples, whatever the application has set its connection to give."""
    return psycopg.ClientCursor(connection, row_factory=tuple_row)


class OwnSession(Session):
    driver_error = psycopg.Error
    sqlalchemy_url = "postgresql+psycopg://"
    dialect: PostgreSQL
    _is_in_snapshot = False
    _is_listening = False

    @property
    def is_open(self) -> bool:
        return not self._driver.closed

    def insert(self, sql: Spelled) -> int:
        return int(self.value(sql))

    def stream(self, sql: str | Spelled) -> Iterator[Row]:
        try:
            with self.translated_errors():
                size = _ROWS_PER_FETCH if psycopg.capabilities.has_stream_chunked() else 1
                yield from own_cursor(self._driver).stream(self.text(sql), size=size)
        finally:
            # A stream that is left early is cancelled, which counts as a failure.
            self._recover()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """The first SELECT is what fixes the snapshot."""
        with self.transaction(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT; {_SAVEPOINT}", end="ROLLBACK"):
            self._is_in_snapshot = True
            try:
                yield
            finally:
                self._is_in_snapshot = False

    def alter_briefly(self, statement: str | Spelled, *, is_quick: bool) -> None:
        with self.transaction("BEGIN; SET LOCAL lock_timeout = '250ms'"):
            self.execute(statement)

    def relax_durability(self) -> None:
        self.execute("SET synchronous_commit = off")

    @cached_property
    def _cursor(self) -> psycopg.ClientCursor[Any]:
        return own_cursor(self._driver)

    def _run(self, sql: str, parameters: Any) -> psycopg.ClientCursor[Any]:
        return self._cursor.execute(sql, parameters).set_result(-1)

    def _translate(self, error: psycopg.Error) -> ToolkitError:
        self._recover()
        return translate(error, self._address)

    def _recover(self) -> None:
        """A failure would otherwise end the snapshot, and one bad row would take its whole batch with it."""
        if self._is_in_snapshot and self._driver.info.transaction_status is TransactionStatus.INERROR:
            with suppress(psycopg.Error):
                self._driver.execute(f"ROLLBACK TO {_SAVEPOINT}")

    def _hang_up(self) -> None:
        self._driver.close()

    @cached_property
    def _locks(self) -> set[str]:
        return set()

    def take_lock(self, name: str, wait: int = 0) -> bool:
        """It asks again and again, because a wait that timed out would leave an error in the server's log."""
        taking, deadline = f"SELECT pg_try_advisory_lock({self._key(name)})", time.monotonic() + wait
        is_taken = self.value(taking)
        while not is_taken and time.monotonic() < deadline:
            is_taken = self.value(f"{taking} FROM pg_sleep({_LOCK_LOOK_SECONDS})")
        if is_taken:
            self._locks.add(name)
        return bool(is_taken)

    def release_lock(self, name: str) -> None:
        self._locks.discard(name)
        self.execute(f"SELECT pg_advisory_unlock({self._key(name)})")

    def holds_lock(self, name: str) -> bool:
        """A lock goes only with its session, and pg_locks is too costly to read in every cycle."""
        return self.value("SELECT pg_backend_pid()") == self._process and name in self._locks

    def lock_holders(self, names: Sequence[str]) -> list[int | None]:
        return list(
            self.rows(f"{_HELD} SELECT {', '.join(_HOLDER.format(self._key(name)) for name in names)}")[0]
        )

    def drop_when_silent(self, seconds: int) -> None:
        timers = ("idle_session_timeout", "idle_in_transaction_session_timeout", "tcp_user_timeout")
        self.execute("; ".join(f"SET {timer} = '{seconds}s'" for timer in timers))

    @contextmanager
    def dozing(self, table: str) -> Iterator[Callable[[float, float], object]]:
        """Writers send a notice only while this holds the lock. It cannot be had while one of them is at work."""
        name = channel(self.dialect, table)
        is_asking = False

        def sleep(seconds: float, if_woken: float) -> None:
            nonlocal is_asking
            if not self._is_listening:
                self._is_listening = True
                self.execute(f"LISTEN {name}")
            if not is_asking:
                is_asking = self.take_lock(name)
                if is_asking:
                    # A row may have come just before, so the caller must look once more.
                    return
            if is_asking and self._has_notices:
                seconds = max(seconds, if_woken)
            with self._turn, self.translated_errors():
                for _ in self._driver.notifies(timeout=seconds, stop_after=1):
                    pass

        yield sleep
        if is_asking:
            self.release_lock(name)

    @cached_property
    def _has_notices(self) -> bool:
        return bool(self.value(f"SELECT {MAY_NOTIFY}"))

    def _key(self, name: str) -> str:
        return lock_key(self.dialect, name)

    @cached_property
    def _process(self) -> int:
        return int(self.value("SELECT pg_backend_pid()"))

    def require_fit_server(self) -> None:
        """The endpoint has checked the server. This notes the process that will hold the session's locks."""
        assert self._process

    def _read_database_name(self) -> str:
        name = str(self.value("SELECT current_database()"))
        return name if self.dialect.schema == PostgreSQL().schema else f"{name}.{self.dialect.schema}"

    def server_traits(self) -> Row:
        """A copy of the files has the same identifier, and an ordinary role sees no host name or path.

        So each start of a server counts as another server.
        """
        return self.rows(
            "SELECT extract(epoch FROM pg_postmaster_start_time())::text, current_setting('port')"
        )[0]

    def started_at(self) -> int:
        return int(self.value("SELECT extract(epoch FROM pg_postmaster_start_time())"))

    def description(self) -> str:
        version = self.value("SHOW server_version").partition(" ")[0]
        return f"PostgreSQL {version}, {'with' if self._driver.pgconn.ssl_in_use else 'without'} TLS"

    def findings(self) -> Iterator[Finding]:
        if self.value("SHOW autovacuum") == "off":
            detail = "autovacuum is off, so the outbox grows and claims slow down."
            yield Finding(False, detail, "ALTER SYSTEM SET autovacuum = on;")
        if self.value("SELECT EXISTS (SELECT FROM pg_subscription_rel)"):
            detail = "This database subscribes to another, and rows that arrive that way fire no trigger."
            yield Finding(
                False, detail, "If the config reads those tables, run the toolkit on the publisher."
            )

    def is_read_only(self) -> bool:
        return bool(self.value("SHOW transaction_read_only") == "on")

    def table_stamps(self, names: Collection[str]) -> dict[str, TableStamp]:
        return {
            name: TableStamp(stamp, None)
            for name, stamp in self.rows(f"SELECT name, {_STAMP} {self._named(names)}")
        }

    def creation_times_sql(self, names: Collection[str]) -> str:
        return f"(SELECT json_object_agg(name, {_STAMP}) {self._named(names)})"

    def _named(self, names: Collection[str]) -> str:
        literal = self.dialect.literal
        listed = ", ".join(
            f"({literal(name)}, to_regclass({literal(self.dialect.table(name))})::oid)"
            for name in sorted(names)
        )
        return f"FROM (VALUES {listed}) AS tables (name, named) WHERE named IS NOT NULL"

    def estimated_rows(self, table: Table) -> int:
        parts = PARTS.format(f"{self.dialect.literal(table.sql)}::regclass::oid")
        return int(
            self.value(
                f"SELECT sum(greatest(reltuples, 0)) FROM pg_class WHERE relkind = 'r' AND oid IN ({parts})"
            )
            or 0
        )

    def index_names(self, table: str) -> set[str]:
        owner = f"{self.dialect.literal(self.dialect.table(table))}::regclass"
        rows = self.rows(
            f"SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = {owner}"
        )
        return {name for (name,) in rows}

    def read_types(self, queries: Sequence[str]) -> list[object]:
        """A later savepoint keeps the locks when a statement fails."""
        locking, reading = queries
        ((types, are_rows_visible),) = self.rows(
            "; ".join([locking, *[_SAVEPOINT] * self._is_in_snapshot, reading])
        )
        if not are_rows_visible:
            raise not_now(
                self._address, "a table was rewritten, truncated or replaced as it was about to be read"
            )
        return [types]

    def result_of(self, table: Table, expression: str, name: str, *, is_point: bool) -> Column:
        description, _ = self.described_rows(f"SELECT {expression} FROM {table.sql} LIMIT 0")
        return column_of_type(self, name, description[0].type_code)

    def grant_sql(self, privileges: str, *tables: str) -> str:
        named = ", ".join(map(self.dialect.table, tables))
        scope = named or f"ALL TABLES IN SCHEMA {self.dialect.quote(self.dialect.schema)}"
        return f"GRANT {privileges} ON {scope} TO {self.role};"

    def grant_to_migrate_sql(self) -> str:
        return f"GRANT USAGE, CREATE ON SCHEMA {self.dialect.quote(self.dialect.schema)} TO {self.role};"

    @property
    def role(self) -> str:
        return self.dialect.quote(self.value("SELECT current_user"))
