"""The toolkit's own connections."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from toolkit.config import DatabaseConfig
from toolkit.database.dialect import Dialect
from toolkit.database.dialects import dialect_for
from toolkit.database.endpoint import Endpoint
from toolkit.database.sql import Row, Spelled
from toolkit.database.tables import Column, Table
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    import sqlalchemy


class TableStamp(NamedTuple):
    created: str
    """It changes when the table is altered, and when another table takes its name."""
    next_id: int | None
    """TRUNCATE starts it again."""


class Finding(NamedTuple):
    """Something for `doctor` to say."""

    is_problem: bool
    detail: str
    fix: str


class Session(ABC):
    """One connection, in autocommit and READ COMMITTED. It never reconnects by itself: a lock would be lost."""

    driver_error: ClassVar[type[Exception]]
    sqlalchemy_url: ClassVar[str]

    def __init__(self, dialect: Dialect, dial: Callable[[], Any], endpoint: Endpoint) -> None:
        self.dialect = dialect
        self._dial = dial
        self._driver = dial()
        self._address = endpoint.address
        self.route = endpoint.route
        # The poller's threads share the lock's connection.
        self._turn = threading.RLock()
        self.busy_seconds = 0.0
        """How long its statements have taken."""

    def reopen(self) -> None:
        """For a session that holds no lock and is in no transaction. It does nothing to an open one."""
        if not self.is_open:
            self._driver = self._dial()
            for name in list(vars(self)):
                if isinstance(getattr(type(self), name, None), cached_property):
                    del vars(self)[name]

    def close(self) -> None:
        with self._turn:
            if self.is_open:
                self._driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Statements

    def rows(self, sql: str | Spelled, parameters: Any = None) -> Sequence[Row]:
        with self._result(sql, parameters) as cursor:
            return cursor.fetchall() if cursor.description else []

    def value(self, sql: str | Spelled, parameters: Any = None) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def execute(self, sql: str | Spelled, parameters: Any = None) -> int:
        """Returns how many rows matched."""
        with self._result(sql, parameters) as cursor:
            return int(cursor.rowcount)

    def described_rows(self, sql: str) -> tuple[Sequence[Any], Sequence[Row]]:
        """The type of each result column, and the rows."""
        with self._result(sql) as cursor:
            return cursor.description, cursor.fetchall()

    def text(self, sql: str | Spelled) -> str:
        return sql if isinstance(sql, str) else sql.text(self.dialect)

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

    @cached_property
    def connection(self) -> sqlalchemy.Connection:
        """This same connection, for code that is written against SQLAlchemy."""
        # Imported here because it is slow, and most commands never need it.
        import sqlalchemy

        return sqlalchemy.create_engine(
            self.sqlalchemy_url,
            creator=lambda: self._driver,
            poolclass=sqlalchemy.StaticPool,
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
            if isinstance(cause, self.driver_error):
                raise self._translate(cause) from None
            raise

    @contextmanager
    def _result(self, sql: str | Spelled, parameters: Any = None) -> Iterator[Any]:
        with self._turn, self.translated_errors():
            text, started = self.text(sql), time.monotonic()
            try:
                yield self._run(text, parameters)
            except self.driver_error, ToolkitError:
                raise
            except BaseException:
                # The rest of a result may be unread, and would be taken for the next statement's.
                self._hang_up()
                raise
            self.busy_seconds += time.monotonic() - started

    @property
    @abstractmethod
    def is_open(self) -> bool: ...

    @abstractmethod
    def insert(self, sql: Spelled) -> int:
        """Returns the value that an upsert was asked to give back."""

    @abstractmethod
    def stream(self, sql: str | Spelled) -> Iterator[Row]:
        """For results too large to hold. The session takes no other statement until the last row is read."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """Every read inside sees the database as it was on entry, even after another has failed."""

    @abstractmethod
    def alter_briefly(self, statement: str | Spelled, *, is_quick: bool) -> None:
        """Run DDL, and give up soon if its table is in use."""

    def relax_durability(self) -> None:  # noqa: B027
        """For a poller. What a crash loses of its latest commits is only done again."""

    @abstractmethod
    def _run(self, sql: str, parameters: Any) -> Any:
        """Gives a cursor that holds the result."""

    @abstractmethod
    def _translate(self, error: Any) -> ToolkitError: ...

    @abstractmethod
    def _hang_up(self) -> None: ...

    # Named locks, each held until it is released or this connection ends

    @abstractmethod
    def take_lock(self, name: str, wait: int = 0) -> bool: ...

    @abstractmethod
    def release_lock(self, name: str) -> None: ...

    @abstractmethod
    def holds_lock(self, name: str) -> bool: ...

    @abstractmethod
    def lock_holders(self, names: Sequence[str]) -> list[int | None]:
        """For each, the id of the connection that holds it."""

    @abstractmethod
    def drop_when_silent(self, seconds: int) -> None: ...

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """For a lock that only shows others that some work is under way."""
        is_taken = self.take_lock(name)
        try:
            yield
        finally:
            if is_taken and self.is_open:
                self.release_lock(name)

    @contextmanager
    def dozing(self, table: str) -> Iterator[Callable[[float, float], object]]:
        """Gives a way to sleep for some seconds, or for the second number if an INSERT into the queue would end it."""
        yield lambda seconds, if_woken: time.sleep(seconds)

    # The server and its tables

    @abstractmethod
    def require_fit_server(self) -> None: ...

    @cached_property
    def database_name(self) -> str:
        """The same for every spelling that the server takes for this database."""
        return self._read_database_name()

    @abstractmethod
    def _read_database_name(self) -> str: ...

    @abstractmethod
    def server_traits(self) -> Row:
        """They tell this server from any other, a copy of its files included."""

    @abstractmethod
    def started_at(self) -> int:
        """By the server's clock, to a second or two."""

    @abstractmethod
    def description(self) -> str: ...

    @abstractmethod
    def findings(self) -> Iterator[Finding]: ...

    @abstractmethod
    def is_read_only(self) -> bool: ...

    def in_server_zone(self, utc: datetime) -> datetime | None:
        return utc

    @abstractmethod
    def table_stamps(self, names: Collection[str]) -> dict[str, TableStamp]: ...

    @abstractmethod
    def creation_times_sql(self, names: Collection[str]) -> str:
        """A subquery that gives each table's TableStamp.created, as a JSON object."""

    @abstractmethod
    def estimated_rows(self, table: Table) -> int: ...

    @abstractmethod
    def index_names(self, table: str) -> set[str]: ...

    @abstractmethod
    def read_types(self, queries: Sequence[str]) -> list[object]:
        """Call inside a snapshot. It keeps the tables from being altered until that ends."""

    @abstractmethod
    def result_of(self, table: Table, expression: str, name: str, *, is_point: bool) -> Column:
        """A column that could hold an expression's values. `is_point` says that a point is expected."""

    @abstractmethod
    def grant_sql(self, privileges: str, *tables: str) -> str:
        """What gives this user privileges on the tables with these names, or else on all."""

    @abstractmethod
    def grant_to_migrate_sql(self) -> str: ...


class Database:
    def __init__(self, config: DatabaseConfig) -> None:
        self._config = config
        self.dialect = dialect_for(config.url)
        self._endpoint: Endpoint = self.dialect.module("endpoint").OwnEndpoint(config)
        self.name = self._endpoint.database
        self.address = self._endpoint.address

    def connect(self, timeout: float | None = None, *, table_wait: int | None = None) -> Session:
        """`timeout` bounds the wait for each reply, in place of the configured one.

        `table_wait` bounds, in seconds, the wait for a table that is locked or has an ALTER waiting.
        """
        dial = partial(self._endpoint.dial, math.ceil(timeout or self._config.timeout), table_wait)
        session: Session = self.dialect.module("session").OwnSession(self.dialect, dial, self._endpoint)
        try:
            session.require_fit_server()
        except ToolkitError:
            session.close()
            raise
        return session
