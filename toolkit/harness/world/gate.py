"""Stop the user's program before each statement that writes, so that what it has committed can be checked.

Checking only at its end would miss a forgotten signal whenever a later write had the same document built again.
"""

from toolkit.harness.flavours import flavour_of
from toolkit.harness.sql import Connection, phrases, query


class Gate:
    def __init__(self, connection: Connection, longest_wait: float) -> None:
        self._connection, self._phrases = connection, phrases(connection)
        self._gate, self._asking = (
            self._phrases.local_lock.format(name, "''") for name in ("gate", "asking")
        )
        query(connection, self._phrases.lock.format(self._gate))
        every_table = query(connection, self._phrases.tables)
        tables = [name for (name,) in every_table if not name.startswith(("reindex_", "harness_"))]
        flavour, seconds = flavour_of(connection), round(longest_wait)
        for statement in flavour.gating_writes(connection, tables, self._asking, self._gate, seconds):
            query(connection, statement)

    def is_program_waiting(self) -> bool:
        return query(self._connection, self._phrases.holder.format(self._asking))[0][0] is not None

    def let_one_statement_pass(self) -> None:
        query(self._connection, self._phrases.relock.format(self._gate))

    def committed_writes(self) -> dict[int, tuple[str, str]]:
        """The table and operation of each statement that has been committed and not forgotten."""
        rows = query(self._connection, "SELECT number, table_name, LOWER(operation) FROM harness_writes")
        return {number: (table, operation) for number, table, operation in rows}

    def forget(self, writes: dict[int, tuple[str, str]]) -> None:
        # One at a time, because a range would wait for the program's open transaction.
        for number in writes:
            query(self._connection, "DELETE FROM harness_writes WHERE number = %s", [number])
