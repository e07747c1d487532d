"""The poller's lock, seen from outside."""

from toolkit.harness.checker.history import History
from toolkit.harness.flavours import flavour_of
from toolkit.harness.sql import Connection, phrases, query


class PollerLock:
    def __init__(self, connection: Connection, name: str, history: History) -> None:
        self._connection, self._name, self._history = connection, name, history

    def holder(self) -> int | None:
        """The id of its connection."""
        asking = phrases(self._connection).holder.format("%s")
        holder: int | None = query(self._connection, asking, [self._name])[0][0]
        return holder

    def is_waited_for(self) -> bool:
        return bool(query(self._connection, phrases(self._connection).is_standing_by))

    def kill_connection(self) -> bool:
        """False if nobody held the lock."""
        self._history.record("fault", "kill the connection that holds the lock")
        holder = self.holder()
        return holder is not None and flavour_of(self._connection).kill(self._connection, holder)
