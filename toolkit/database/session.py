"""The toolkit's own connections."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, Self, cast

import pymysql
import sqlalchemy
from pymysql.cursors import SSCursor

from toolkit.config import DatabaseConfig
from toolkit.config.credentials import password, verifying_context
from toolkit.database.failures import PACKET_TOO_LARGE, QueryError, translate
from toolkit.database.sql import Row, quote
from toolkit.errors import ConfigError, ToolkitError

_SURELY_ACCEPTED_BYTES = 2**18
_URL_FORM = "mysql://USER:PASSWORD@HOST/DATABASE"
# For SKIP LOCKED and JSON_TABLE, and on MySQL for CREATE TRIGGER IF NOT EXISTS.
_OLDEST = {"MariaDB": (10, 6), "MySQL": (8, 0, 29)}

# Values and generated SQL must not depend on how the server happens to be configured.
_SESSION_SETTINGS = """
    SET time_zone = '+00:00',
        sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',
        sql_select_limit = 18446744073709551615,
        sql_safe_updates = 0,
        group_concat_max_len = 16000000,
        wait_timeout = 28800,
        net_write_timeout = 600
        /*M! , in_predicate_conversion_threshold = 0 */
        /*!80000 , sort_buffer_size = 67108864, information_schema_stats_expiry = 0 */
"""


class Session:
    """One connection, in autocommit and READ COMMITTED. It never reconnects: a lock would not survive it."""

    def __init__(self, connection: sqlalchemy.Connection, address: str) -> None:
        self.connection = connection
        self._address = address
        self._driver = cast("pymysql.Connection[Any]", connection.connection.driver_connection)
        # The poller's keep-alive thread shares the lock's session.
        self._turn = threading.RLock()

    @property
    def is_open(self) -> bool:
        return bool(self._driver.open)

    @property
    def is_mariadb(self) -> bool:
        return bool(getattr(self.connection.dialect, "is_mariadb", False))

    @contextmanager
    def translated_errors(self) -> Iterator[None]:
        try:
            yield
        except pymysql.MySQLError as error:
            raise translate(error, self._address) from None
        except sqlalchemy.exc.DBAPIError as error:
            raise translate(cast(pymysql.MySQLError, error.orig), self._address) from None

    def rows(self, sql: str, parameters: Any = None) -> Sequence[Row]:
        if (
            len(sql) > _SURELY_ACCEPTED_BYTES
            and len(sql.encode()) >= self.value("SELECT @@max_allowed_packet") - 1
        ):
            # The server would hang up, which looks like an outage and would be retried for ever.
            raise QueryError(PACKET_TOO_LARGE, "the query is larger than max_allowed_packet")
        with self._turn, self.translated_errors(), self._driver.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cast(Sequence[Row], cursor.fetchall())

    def value(self, sql: str, parameters: Any = None) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def execute(self, sql: str, parameters: Any = None) -> int:
        """Returns how many rows matched."""
        with self._turn, self.translated_errors(), self._driver.cursor() as cursor:
            return int(cursor.execute(sql, parameters))

    def stream(self, sql: str) -> Iterator[Row]:
        """For results too large to hold. The session takes no other statement until the last row is read."""
        with self.translated_errors(), closing(SSCursor(self._driver)) as cursor:
            cursor.execute(sql)
            yield from cursor.fetchall_unbuffered()

    @contextmanager
    def transaction(self, start: str = "START TRANSACTION") -> Iterator[None]:
        self.execute(start)
        try:
            yield
        except BaseException:
            with suppress(ToolkitError):
                self.execute("ROLLBACK")
            raise
        self.execute("COMMIT")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Every read inside sees the database as it was on entry."""
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        with self.transaction("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"):
            yield

    def grant_sql(self, privileges: str, scope: str | None = None) -> str:
        """The statement that gives this user privileges, on this database unless a scope is named."""
        ((account, database),) = self.rows("SELECT CURRENT_USER(), DATABASE()")
        user, _, host = account.rpartition("@")
        return f"GRANT {privileges} ON {scope or quote(database) + '.*'} TO {quote(user)}@{quote(host)};"

    def close(self) -> None:
        with self._turn:
            # Closing normally would first roll back, which hangs on a connection that was cut off.
            self.connection.invalidate()
            self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Database:
    def __init__(self, config: DatabaseConfig) -> None:
        self._config = config
        self._url = _parse_url(config.url)
        self.name = str(self._url.database)
        self.address = f"{self._url.host or 'localhost'}:{self._url.port or 3306}"

    def connect(self, timeout: float | None = None) -> Session:
        """`timeout` bounds the wait for each reply, in place of the configured one."""
        seconds = math.ceil(timeout or self._config.timeout)
        options: dict[str, Any] = {
            # PyMySQL would send a str password as latin1.
            "password": password(self._config, self._url.password).encode(),
            "charset": "utf8mb4",
            "connect_timeout": min(seconds, 10),
            "read_timeout": seconds,
            "write_timeout": seconds,
            "init_command": _SESSION_SETTINGS,
        }
        if self._config.tls or self._config.ca_file:
            options["ssl"] = verifying_context(self._config)
        engine = sqlalchemy.create_engine(
            self._url, connect_args=options, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
        )
        try:
            session = Session(engine.connect(), self.address)
        except sqlalchemy.exc.DBAPIError as error:
            raise translate(cast(pymysql.MySQLError, error.orig), self.address) from None
        except TypeError as error:
            raise ConfigError(f"database.url has an option that PyMySQL does not know: {error}.") from None
        try:
            require_recent_server(session.is_mariadb, engine.dialect.server_version_info or ())
            session.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        except ToolkitError:
            session.close()
            raise
        return session


def require_recent_server(is_mariadb: bool, version: tuple[int | str, ...]) -> None:
    product = "MariaDB" if is_mariadb else "MySQL"
    if version < (oldest := _OLDEST[product]):
        found, needed = (".".join(map(str, parts)) for parts in (version[:3], oldest))
        raise ToolkitError(
            f"{product} {found} is too old: the toolkit needs SKIP LOCKED, among other things. "
            f"Upgrade to {needed} or later."
        )


def _parse_url(text: str) -> sqlalchemy.URL:
    if not text:
        raise ConfigError(f"Set database.url in the config, or TOOLKIT_DATABASE_URL, to {_URL_FORM}.")
    # The URL is never echoed: a malformed one may hold the password anywhere.
    malformed = ConfigError(
        f"database.url must look like {_URL_FORM}, with any @ : / # ? % in the password percent-encoded."
    )
    try:
        url = sqlalchemy.make_url(text.strip())
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise malformed from None
    if url.get_backend_name() not in ("mysql", "mariadb") or not url.database or text.count("@") > 1:
        raise malformed
    return url.set(drivername="mysql+pymysql")
