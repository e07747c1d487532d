"""The poller's lock, seen from outside."""

import pymysql
from pymysql.constants import ER

from toolkit.harness.checker.history import History
from toolkit.harness.sql import Connection, query


class PollerLock:
    def __init__(self, connection: Connection, name: str, history: History) -> None:
        self._connection, self._name, self._history = connection, name, history

    def holder(self) -> int | None:
        """The id of its connection."""
        holder: int | None = query(self._connection, "SELECT IS_USED_LOCK(%s)", [self._name])[0][0]
        return holder

    def kill_connection(self) -> bool:
        """False if nobody held the lock."""
        self._history.record("fault", "kill the connection that holds the lock")
        try:
            query(self._connection, f"KILL {self.holder() or 0}")
        except pymysql.MySQLError as error:
            if error.args[0] != ER.NO_SUCH_THREAD:
                raise
            return False
        return True
