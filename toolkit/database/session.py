"""The toolkit's own connections."""

import math
import re
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, cast
from urllib.parse import unquote

import pymysql
from pymysql.constants import CLIENT
from pymysql.cursors import Cursor, SSCursor

from toolkit.config import DatabaseConfig
from toolkit.config.credentials import password, verifying_context
from toolkit.config.urls import ServerUrl, malformed_url, parse_url
from toolkit.database.failures import PACKET_TOO_LARGE, QueryError, translate
from toolkit.database.sql import NO_LIMIT, Row, quote
from toolkit.database.text import CODEC
from toolkit.errors import ConfigError, ToolkitError

if TYPE_CHECKING:
    import sqlalchemy

SQL_MODE = "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION"

_SURELY_ACCEPTED_BYTES = 2**18
_URL_FORM = "mysql://USER:PASSWORD@HOST/DATABASE"
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
# For SKIP LOCKED and JSON_TABLE, and on MySQL for CREATE TRIGGER IF NOT EXISTS.
_OLDEST = {"MariaDB": (10, 6), "MySQL": (8, 0, 29)}

# Values and generated SQL must not depend on how the server happens to be configured.
_SESSION_SETTINGS = f"""
    SET time_zone = '+00:00',
        sql_mode = '{SQL_MODE}',
        sql_select_limit = {NO_LIMIT},
        sql_safe_updates = 0,
        sql_big_selects = 1,
        completion_type = 0,
        group_concat_max_len = 16000000,
        wait_timeout = 28800,
        net_write_timeout = 600
        /*M! , in_predicate_conversion_threshold = 0 */
        /*!80000 , sort_buffer_size = 67108864, information_schema_stats_expiry = 0 */
"""


class Session:
    """One connection, in autocommit and READ COMMITTED. It never reconnects by itself: a lock would be lost."""

    def __init__(self, dial: Callable[[], "pymysql.Connection[Any]"], address: str, route: str) -> None:
        self._dial = dial
        self._driver = dial()
        self._address = address
        self.route = route
        """The address, in a form that means the same server on every host."""
        # The poller's threads share the lock's session.
        self._turn = threading.RLock()

    @property
    def is_open(self) -> bool:
        return bool(self._driver.open)

    def reopen(self) -> None:
        """For a session that holds no lock and is in no transaction. It does nothing to an open one."""
        if not self.is_open:
            self._driver = self._dial()
            for learned in ("connection", "server_version", "server_uuid_sql"):
                vars(self).pop(learned, None)

    @cached_property
    def server_version(self) -> str:
        # ProxySQL answers the exact text SELECT VERSION() itself, with a version of its own.
        return str(self.value("SELECT @@global.version AS server_version"))

    @cached_property
    def server_uuid_sql(self) -> str:
        known = self.rows("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('server_uuid', 'server_uid')")
        return f"@@{known[0][0]}" if known else "NULL"

    @cached_property
    def database_name(self) -> str:
        """The same for every spelling that the server takes for this database."""
        return str(self.value("SELECT IF(@@lower_case_table_names, LOWER(DATABASE()), DATABASE())"))

    @property
    def is_mariadb(self) -> bool:
        return "MariaDB" in self.server_version

    @cached_property
    def connection(self) -> "sqlalchemy.Connection":
        """This same connection, for code that is written against SQLAlchemy."""
        # Imported here because it is slow, and most commands never need it.
        import sqlalchemy

        return sqlalchemy.create_engine(
            "mysql+pymysql://",
            creator=lambda: self._driver,
            poolclass=sqlalchemy.StaticPool,
            isolation_level="AUTOCOMMIT",
            # It rolls back on connecting, which would end a snapshot that is open.
            skip_autocommit_rollback=True,
        ).connect()

    @contextmanager
    def translated_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # SQLAlchemy wraps the driver's error.
            if isinstance(cause := getattr(error, "orig", error), pymysql.MySQLError):
                raise translate(cause, self._address) from None
            raise

    @contextmanager
    def _cursor(self) -> Iterator[Cursor]:
        with self._turn, self.translated_errors():
            cursor = self._driver.cursor()
            try:
                yield cursor
            except pymysql.MySQLError:
                raise
            except BaseException:
                # The rest of a result may be unread, and would be taken for the next statement's.
                cast(Any, self._driver)._force_close()
                raise

    def rows(self, sql: str, parameters: Any = None) -> Sequence[Row]:
        if (
            len(sql) > _SURELY_ACCEPTED_BYTES
            and len(sql.encode()) >= self.value("SELECT @@max_allowed_packet") - 1
        ):
            # The server would hang up, which looks like an outage and would be retried for ever.
            raise QueryError(PACKET_TOO_LARGE, "the query is larger than max_allowed_packet")
        with self._cursor() as cursor:
            cursor.execute(sql, parameters)
            return cast(Sequence[Row], cursor.fetchall())

    def value(self, sql: str, parameters: Any = None) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def execute(self, sql: str, parameters: Any = None) -> int:
        """Returns how many rows matched."""
        with self._cursor() as cursor:
            return int(cursor.execute(sql, parameters))

    def insert(self, sql: str, parameters: Any = None) -> int:
        """Returns the value that the statement gave to LAST_INSERT_ID."""
        with self._cursor() as cursor:
            cursor.execute(sql, parameters)
            return int(cursor.lastrowid)

    def described_rows(self, sql: str) -> tuple[Sequence[Any], Sequence[Row]]:
        """The type of each result column, and the rows."""
        with self._cursor() as cursor:
            cursor.execute(sql)
            return cursor.description, cursor.fetchall()

    def stream(self, sql: str) -> Iterator[Row]:
        """For results too large to hold. The session takes no other statement until the last row is read."""
        with self.translated_errors(), closing(SSCursor(self._driver)) as cursor:
            cursor.execute(sql)
            try:
                yield from cursor.fetchall_unbuffered()
            finally:
                if not self.is_open:
                    # PyMySQL would go on reading the result from a socket that it has closed.
                    cast(Any, cursor)._result.unbuffered_active = False

    @contextmanager
    def transaction(self, start: str = "START TRANSACTION", end: str = "COMMIT") -> Iterator[None]:
        """Other threads' statements wait until it has ended."""
        with self._turn:
            self.execute(start)
            try:
                yield
            except BaseException:
                with suppress(ToolkitError):
                    self.execute("ROLLBACK")
                raise
            self.execute(end)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Every read inside sees the database as it was on entry."""
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        # A proxy would send a READ ONLY transaction to a replica, so a rollback does that job instead.
        with self.transaction("START TRANSACTION WITH CONSISTENT SNAPSHOT", end="ROLLBACK"):
            yield

    def grant_sql(self, privileges: str, scope: str | None = None) -> str:
        """The statement that gives this user privileges, on this database unless a scope is named."""
        ((account, database),) = self.rows("SELECT CURRENT_USER(), DATABASE()")
        user, _, host = account.rpartition("@")
        return f"GRANT {privileges} ON {scope or quote(database) + '.*'} TO {quote(user)}@{quote(host)};"

    def close(self) -> None:
        with self._turn:
            if self.is_open:
                self._driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Database:
    def __init__(self, config: DatabaseConfig) -> None:
        self._config = config
        self._url = _parse_url(config.url)
        self.name = unquote(self._url.path[1:])
        self._socket = self._url.options.get("unix_socket")
        self.address = self._socket or f"{self._url.host or 'localhost'}:{self._url.port or 3306}"
        is_local = self._socket or _LOOPBACK.fullmatch(self._url.host or "localhost")
        self._route = f"{self.address} on {socket.gethostname()}" if is_local else self.address

    def connect(self, timeout: float | None = None, *, table_wait: int | None = None) -> Session:
        """`timeout` bounds the wait for each reply, in place of the configured one.

        `table_wait` bounds, in seconds, the wait for a table that is locked or has an ALTER waiting.
        """
        dial = partial(self._dial, math.ceil(timeout or self._config.timeout), table_wait)
        session = Session(dial, self.address, self._route)
        try:
            require_recent_server(session.server_version)
        except ToolkitError:
            session.close()
            raise
        return session

    def _dial(self, seconds: int, table_wait: int | None) -> "pymysql.Connection[Any]":
        config, url = self._config, self._url
        try:
            driver = pymysql.connect(
                host=url.host,
                port=url.port or 0,
                unix_socket=self._socket,
                user=url.user,
                # PyMySQL would send a str password as latin1.
                password=password(config, url.password).encode(),
                database=self.name,
                charset="utf8mb4",
                ssl=verifying_context(config) if config.tls or config.ca_file else None,
                connect_timeout=min(seconds, 10),
                read_timeout=seconds,
                write_timeout=seconds,
                init_command=_SESSION_SETTINGS
                + (f", lock_wait_timeout = {table_wait}" if table_wait else ""),
                autocommit=True,
                client_flag=CLIENT.FOUND_ROWS,
            )
            driver.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        except pymysql.MySQLError as error:
            raise translate(error, self.address) from None
        driver.encoding = CODEC
        return driver


def require_recent_server(reported: str) -> None:
    product = "MariaDB" if "MariaDB" in reported else "MySQL"
    # MariaDB may start with a false 5.5.5, for old replicas.
    version = tuple(map(int, re.findall(r"\d+", reported.removeprefix("5.5.5-"))[:3]))
    if version < (oldest := _OLDEST[product]):
        found, needed = (".".join(map(str, parts)) for parts in (version, oldest))
        raise ToolkitError(
            f"{product} {found} is too old: the toolkit needs SKIP LOCKED, among other things. "
            f"Upgrade to {needed} or later."
        )


def _parse_url(text: str) -> ServerUrl:
    if not text:
        raise ConfigError(f"Set database.url in the config, or TOOLKIT_DATABASE_URL, to {_URL_FORM}.")
    if not (url := parse_url(text, ("mysql", "mariadb"))) or not url.path[1:]:
        raise malformed_url("database.url", _URL_FORM)
    # Applications' URLs often name a charset. It does not change what is read.
    if url.options.keys() - {"unix_socket", "charset"}:
        raise ConfigError(
            "database.url takes no option but unix_socket. For TLS, set database.tls or database.ca_file."
        )
    return url
