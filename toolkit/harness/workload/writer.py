"""The application's connection. Like any application, it knows nothing of the outbox: triggers signal."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from toolkit.harness.checker.history import Event, Failed, History
from toolkit.harness.flavours import flavour_of
from toolkit.harness.sql import Connection, query, reason


class Refused(Exception):
    """The schema does not allow this write."""


class Writer:
    def __init__(self, connection: Connection, history: History) -> None:
        self.connection = connection
        self._flavour = flavour_of(connection)
        self._history = history
        # Threads take turns by whole transactions, so stamps are committed in the order of their issue.
        self._turn = threading.RLock()
        self._is_in_transaction = False

    def literal(self, value: object) -> str:
        return self._flavour.literal(self.connection, value)

    def read(self, sql: str) -> Sequence[Any]:
        with self._turn:
            return query(self.connection, sql)

    def write(self, sql: str) -> None:
        try:
            self.read(sql)
        except self._flavour.error as error:
            if self._flavour.is_refusal(error):
                raise Refused(reason(error)) from None
            self._history.record_check("the application can write", False, f"{reason(error)}, in {sql:.300}")
            raise Failed from None
        self._history.statements.append(Event(self._history.now(), "write", sql))

    @contextmanager
    def transaction(self, *, commit: bool = True) -> Iterator[None]:
        """One inside another joins it."""
        with self._turn:
            if self._is_in_transaction:
                yield
                return
            self.write(self._flavour.phrases.begin)
            self._is_in_transaction = True
            try:
                yield
            except Exception:
                self.write("ROLLBACK")
                raise
            finally:
                self._is_in_transaction = False
            self.write("COMMIT" if commit else "ROLLBACK")
