"""The toolkit's own connections."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial

from toolkit.config import DatabaseConfig
from toolkit.database.mysql.connection import Connection
from toolkit.database.mysql.endpoint import Endpoint
from toolkit.database.sql import quote
from toolkit.errors import ToolkitError

# For SKIP LOCKED and JSON_TABLE, and on MySQL for CREATE TRIGGER IF NOT EXISTS.
_OLDEST = {"MariaDB": (10, 6), "MySQL": (8, 0, 29)}


class Session(Connection):
    """One connection, in autocommit and READ COMMITTED. It never reconnects by itself: a lock would be lost."""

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

    def take_lock(self, name: str, wait: int = 0) -> bool:
        """It is held until it is released, or until this connection ends."""
        return bool(self.value("SELECT GET_LOCK(%s, %s)", (name, wait)))

    def release_lock(self, name: str) -> None:
        self.execute("DO RELEASE_LOCK(%s)", (name,))

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """For a lock that only shows others that some work is under way."""
        is_taken = self.take_lock(name)
        try:
            yield
        finally:
            if is_taken and self.is_open:
                self.release_lock(name)

    def holds_lock(self, name: str) -> bool:
        return bool(self.value("SELECT IS_USED_LOCK(%s) = CONNECTION_ID()", (name,)))

    def lock_holders(self, names: Sequence[str]) -> list[int | None]:
        """For each, the id of the connection that holds it."""
        return list(self.rows(f"SELECT {', '.join(['IS_USED_LOCK(%s)'] * len(names))}", names)[0])

    def drop_when_silent(self, seconds: int) -> None:
        """A link can also fall silent in the middle of a request or a reply, where wait_timeout does not apply."""
        self.execute(
            f"SET wait_timeout = {seconds}, net_read_timeout = {seconds}, net_write_timeout = {seconds}"
        )

    def grant_sql(self, privileges: str, scope: str | None = None) -> str:
        """The statement that gives this user privileges, on this database unless a scope is named."""
        ((account, database),) = self.rows("SELECT CURRENT_USER(), DATABASE()")
        user, _, host = account.rpartition("@")
        return f"GRANT {privileges} ON {scope or quote(database) + '.*'} TO {quote(user)}@{quote(host)};"


class Database:
    def __init__(self, config: DatabaseConfig) -> None:
        self._config = config
        self._endpoint = Endpoint(config)
        self.name = self._endpoint.database
        self.address = self._endpoint.address

    def connect(self, timeout: float | None = None, *, table_wait: int | None = None) -> Session:
        """`timeout` bounds the wait for each reply, in place of the configured one.

        `table_wait` bounds, in seconds, the wait for a table that is locked or has an ALTER waiting.
        """
        dial = partial(self._endpoint.dial, math.ceil(timeout or self._config.timeout), table_wait)
        session = Session(dial, self.address, self._endpoint.route)
        try:
            require_recent_server(session.server_version)
        except ToolkitError:
            session.close()
            raise
        return session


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
