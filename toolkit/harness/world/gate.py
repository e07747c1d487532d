"""Stop the user's program before each statement that writes, so that what it has committed can be checked.

Checking only at its end would miss a forgotten signal whenever a later write had the same document built again.
"""

from toolkit.harness.sql import Connection, query, quoted

_GATE = "CONCAT('harness.gate.', CRC32(DATABASE()))"
_ASKING = "CONCAT('harness.asking.', CRC32(DATABASE()))"
_WRITES = """
    CREATE TABLE harness_writes (number BIGINT AUTO_INCREMENT PRIMARY KEY, table_name VARCHAR(64) NOT NULL,
        operation VARCHAR(6) NOT NULL) ENGINE = InnoDB CHARSET = utf8mb4
"""
# NOW(6) is the same for every row of one statement. This trigger signals nothing.
_STOP_AND_RECORD = f"""
    CREATE TRIGGER {{name}} BEFORE {{operation}} ON {{table}} FOR EACH ROW
    IF NOT @{{name}} <=> NOW(6) + 0 THEN
        SET @{{name}} = NOW(6) + 0;
        DO GET_LOCK({_ASKING}, {{seconds}}), GET_LOCK({_GATE}, {{seconds}}),
            RELEASE_LOCK({_GATE}), RELEASE_LOCK({_ASKING});
        INSERT INTO harness_writes (table_name, operation) VALUES ({{table_name}}, '{{operation}}');
    END IF
"""


class Gate:
    def __init__(self, connection: Connection, longest_wait: float) -> None:
        self._connection = connection
        query(connection, f"DO GET_LOCK({_GATE}, 0)")
        tables = [name for name, _ in query(connection, "SHOW FULL TABLES WHERE Table_type <> 'VIEW'")]
        query(connection, _WRITES)
        for number, table in enumerate(tables):
            if not table.startswith(("reindex_", "harness_")):
                self._watch(table, number, round(longest_wait))

    def is_program_waiting(self) -> bool:
        return query(self._connection, f"SELECT IS_USED_LOCK({_ASKING})")[0][0] is not None

    def let_one_statement_pass(self) -> None:
        query(self._connection, f"DO RELEASE_LOCK({_GATE}), GET_LOCK({_GATE}, 3600)")

    def committed_writes(self) -> dict[int, tuple[str, str]]:
        """The table and operation of each statement that has been committed and not forgotten."""
        rows = query(self._connection, "SELECT number, table_name, LOWER(operation) FROM harness_writes")
        return {number: (table, operation) for number, table, operation in rows}

    def forget(self, writes: dict[int, tuple[str, str]]) -> None:
        # One at a time, because a range would wait for the program's open transaction.
        for number in writes:
            query(self._connection, "DELETE FROM harness_writes WHERE number = %s", [number])

    def _watch(self, table: str, number: int, seconds: int) -> None:
        for operation in ("INSERT", "UPDATE", "DELETE"):
            trigger = _STOP_AND_RECORD.format(
                name=f"harness_gate_{number}_{operation.lower()}",
                operation=operation,
                table=quoted(table),
                table_name=self._connection.escape(table),
                seconds=seconds,
            )
            query(self._connection, trigger)
