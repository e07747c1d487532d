"""The harness's own triggers."""

from collections.abc import Sequence

from toolkit.harness.sql import Connection, literal, quoted

_MOVES = """
    CREATE TABLE harness_moves (
        number BIGINT AUTO_INCREMENT PRIMARY KEY, row_id BIGINT UNSIGNED NOT NULL, status VARCHAR(20) NOT NULL,
        spent_attempt BOOL NOT NULL, moved_at DOUBLE NOT NULL, owner BIGINT UNSIGNED, KEY (row_id)) ENGINE = InnoDB
"""
_RECORD_MOVES = """
    CREATE TRIGGER harness_record_move AFTER UPDATE ON reindex_outbox FOR EACH ROW
    IF NEW.status <> OLD.status OR NEW.retry_count > OLD.retry_count THEN
        INSERT INTO harness_moves (row_id, status, spent_attempt, moved_at, owner)
        VALUES (NEW.id, NEW.status, NEW.retry_count > OLD.retry_count, UNIX_TIMESTAMP(NOW(6)), NEW.claimed_by);
        IF NEW.status = 'done' AND JSON_LENGTH(NEW.entity_ids) = 0 THEN
            DO GET_LOCK({expansion}, 3600), RELEASE_LOCK({expansion});
        ELSEIF NEW.status = 'done' AND NEW.event_type <> 'direct_change' THEN
            DO GET_LOCK({cascade}, 3600), RELEASE_LOCK({cascade});
        END IF;
    END IF
"""
_WRITES = """
    CREATE TABLE harness_writes (number BIGINT AUTO_INCREMENT PRIMARY KEY, table_name VARCHAR(64) NOT NULL,
        operation VARCHAR(6) NOT NULL) ENGINE = InnoDB CHARSET = utf8mb4
"""
# NOW(6) is the same for every row of one statement. This trigger signals nothing.
_STOP_AND_RECORD = """
    CREATE TRIGGER {name} BEFORE {operation} ON {table} FOR EACH ROW
    IF NOT @{name} <=> NOW(6) + 0 THEN
        SET @{name} = NOW(6) + 0;
        DO GET_LOCK({asking}, {seconds}), GET_LOCK({gate}, {seconds}), RELEASE_LOCK({gate}), RELEASE_LOCK({asking});
        INSERT INTO harness_writes (table_name, operation) VALUES ({table_name}, '{operation}');
    END IF
"""


def recording_moves(expansion_gate: str, cascade_gate: str) -> list[str]:
    return [_MOVES, _RECORD_MOVES.format(expansion=expansion_gate, cascade=cascade_gate)]


def gating_writes(
    connection: Connection, tables: Sequence[str], asking: str, gate: str, seconds: int
) -> list[str]:
    triggers = [
        _STOP_AND_RECORD.format(
            name=f"harness_gate_{number}_{operation.lower()}",
            operation=operation,
            table=quoted(table),
            table_name=literal(connection, table),
            asking=asking,
            gate=gate,
            seconds=seconds,
        )
        for number, table in enumerate(tables)
        for operation in ("INSERT", "UPDATE", "DELETE")
    ]
    return [_WRITES, *triggers]
