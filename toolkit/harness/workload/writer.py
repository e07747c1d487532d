"""The application's connection. Like any application, it knows nothing of the outbox: triggers signal."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pymysql

from toolkit.harness.checker.history import Event, Failed, History
from toolkit.harness.sql import Connection, query

# A wrong value; a SIGNAL; a duplicate or too deep a chain by way of a foreign key; a CHECK on either server.
_SCHEMA_REFUSALS = {1292, 1644, 1761, 1762, 3008, 3819, 4025}


class Refused(Exception):
    """The schema does not allow this write."""


class Writer:
    def __init__(self, connection: Connection, history: History) -> None:
        self.connection = connection
        self._history = history
        # Threads take turns by whole transactions, so stamps are committed in the order of their issue.
        self._turn = threading.RLock()
        self._is_in_transaction = False

    def literal(self, value: object) -> str:
        return str(self.connection.escape(value))

    def read(self, sql: str) -> Sequence[Any]:
        with self._turn:
            return query(self.connection, sql)

    def write(self, sql: str) -> None:
        try:
            self.read(sql)
        except pymysql.DatabaseError as error:
            if (
                isinstance(error, pymysql.IntegrityError | pymysql.DataError)
                or error.args[0] in _SCHEMA_REFUSALS
            ):
                raise Refused(error.args[-1]) from None
            self._history.record_check("the application can write", False, f"{error.args[-1]}, in {sql:.300}")
            raise Failed from None
        self._history.statements.append(Event(self._history.now(), "write", sql))

    @contextmanager
    def transaction(self, *, commit: bool = True) -> Iterator[None]:
        """One inside another joins it."""
        with self._turn:
            if self._is_in_transaction:
                yield
                return
            self.write("BEGIN")
            self._is_in_transaction = True
            try:
                yield
            except Exception:
                self.write("ROLLBACK")
                raise
            finally:
                self._is_in_transaction = False
            self.write("COMMIT" if commit else "ROLLBACK")
