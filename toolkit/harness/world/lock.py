"""The poller's lock, seen from outside."""

from typing import Any

import pymysql

from toolkit.harness.checker.schema import query
from toolkit.harness.history import History, Inconclusive


class PollerLock:
    def __init__(self, connection: "pymysql.Connection[Any]", name: str, history: History) -> None:
        self._connection, self._name, self._history = connection, name, history

    def holder(self) -> int | None:
        """The id of its connection."""
        holder: int | None = query(self._connection, "SELECT IS_USED_LOCK(%s)", [self._name])[0][0]
        return holder

    def kill_connection(self) -> None:
        if (holder := self.holder()) is None:
            raise Inconclusive("This scenario takes the lock away, and no worker holds poller.lock_name.")
        query(self._connection, f"KILL {holder}")
        self._history.record("fault", "kill the connection that holds the lock")
