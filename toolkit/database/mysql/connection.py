"""Statements on one PyMySQL connection, with its errors turned into the toolkit's."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import pymysql
from pymysql.cursors import Cursor, SSCursor

from toolkit.database.failures import PACKET_TOO_LARGE, QueryError
from toolkit.database.mysql.translation import translate
from toolkit.database.sql import Row

if TYPE_CHECKING:
    import sqlalchemy

_SURELY_ACCEPTED_BYTES = 2**18


class Connection:
    def __init__(self, dial: Callable[[], pymysql.Connection[Any]], address: str, route: str) -> None:
        self._dial = dial
        self._driver = dial()
        self._address = address
        self.route = route
        """The address, in a form that means the same server on every host."""
        # The poller's threads share the lock's connection.
        self._turn = threading.RLock()
        self.busy_seconds = 0.0
        """How long its statements have taken."""

    @property
    def is_open(self) -> bool:
        return bool(self._driver.open)

    @cached_property
    def connection(self) -> sqlalchemy.Connection:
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
            cause = getattr(error, "orig", error)
            if isinstance(cause, pymysql.MySQLError):
                raise translate(cause, self._address) from None
            raise

    @contextmanager
    def _cursor(self) -> Iterator[Cursor]:
        with self._turn, self.translated_errors():
            cursor, started = self._driver.cursor(), time.monotonic()
            try:
                yield cursor
            except pymysql.MySQLError:
                raise
            except BaseException:
                # The rest of a result may be unread, and would be taken for the next statement's.
                cast(Any, self._driver)._force_close()
                raise
            self.busy_seconds += time.monotonic() - started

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

    def close(self) -> None:
        with self._turn:
            if self.is_open:
                self._driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
