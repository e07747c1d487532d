"""The harness's own triggers."""

from collections.abc import Sequence

from toolkit.harness.flavours import flavour_of
from toolkit.harness.sql import Connection, literal

_FUNCTION = """CREATE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 SET search_path FROM CURRENT
    AS $$ BEGIN {} RETURN NULL; END $$"""


def recording_moves(expansion_gate: str, cascade_gate: str) -> list[str]:
    body = f"""
        INSERT INTO harness_moves (row_id, status, spent_attempt, moved_at, owner) VALUES (NEW.id, NEW.status,
            NEW.retry_count > OLD.retry_count, extract(epoch FROM clock_timestamp()), NEW.claimed_by);
        IF NEW.status = 'done' AND NEW.entity_ids::text = '[]' THEN {_passing(expansion_gate)}
        ELSIF NEW.status = 'done' AND NEW.event_type <> 'direct_change' THEN {_passing(cascade_gate)}
        END IF;"""
    return [
        "CREATE TABLE harness_moves (number bigserial PRIMARY KEY, row_id bigint, status text, spent_attempt bool, "
        "moved_at float8, owner bigint)",
        "CREATE INDEX ON harness_moves (row_id)",
        _FUNCTION.format("harness_record_move", body),
        "CREATE TRIGGER harness_record_move AFTER UPDATE ON reindex_outbox FOR EACH ROW "
        "WHEN (NEW.status <> OLD.status OR NEW.retry_count > OLD.retry_count) EXECUTE FUNCTION harness_record_move()",
    ]


def gating_writes(
    connection: Connection, tables: Sequence[str], asking: str, gate: str, seconds: int
) -> list[str]:
    # What a foreign key's action writes belongs to the statement that set it off.
    body = f"""IF pg_trigger_depth() = 1 THEN {_passing(asking, gate)}
        INSERT INTO harness_writes (table_name, operation) VALUES (TG_ARGV[0], TG_OP); END IF;"""
    return [
        "CREATE TABLE harness_writes (number bigserial PRIMARY KEY, table_name text, operation text)",
        _FUNCTION.format("harness_gate", body),
        *(
            f"CREATE TRIGGER harness_gate BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON "
            f"{flavour_of(connection).table_sql(table)} EXECUTE FUNCTION harness_gate({literal(connection, table)})"
            for table in tables
        ),
    ]


def _passing(*locks: str) -> str:
    steps = [*(("lock", name) for name in locks), *(("unlock", name) for name in reversed(locks))]
    return " ".join(f"PERFORM pg_advisory_{step}(hashtextextended({name}, 0));" for step, name in steps)
