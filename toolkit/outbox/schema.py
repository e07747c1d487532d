"""Create the toolkit's tables."""

import re

from toolkit.bundled import SCHEMA_DIR
from toolkit.database.session import Session

LANE_INDEX = "idx_lane"
_ADD_LANE_INDEX = (
    f"ALTER TABLE reindex_outbox ADD KEY {LANE_INDEX} (status, entity_type, event_type, retry_after, id), "
    "ALGORITHM = INPLACE, LOCK = NONE"
)


def table_definitions() -> dict[str, str]:
    script = "".join((SCHEMA_DIR / name).read_text() for name in ("reindex_outbox.sql", "reindex_state.sql"))
    statements = re.finditer(r"^(?:--.*\n)*CREATE TABLE IF NOT EXISTS (\w+)[^;]+", script, re.MULTILINE)
    return {statement[1]: statement[0] for statement in statements}


def has_lane_index(session: Session) -> bool:
    return any(row[2] == LANE_INDEX for row in session.rows("SHOW INDEX FROM reindex_outbox"))


def missing_ddl(session: Session) -> dict[str, str]:
    """The statement for each table or index that is not there yet."""
    present = {row[0] for row in session.rows("SHOW TABLES")}
    missing = {f"table {name}": sql for name, sql in table_definitions().items() if name not in present}
    if "reindex_outbox" in present and not has_lane_index(session):
        missing[f"key reindex_outbox.{LANE_INDEX}"] = _ADD_LANE_INDEX
    return missing
