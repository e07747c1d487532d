"""The toolkit's own tables. `init` derives its DDL and its migrations from these."""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    false,
    text,
)

from toolkit.database.core import BIG_COUNT, COUNT, EXACT_MOMENT, MOMENT, SMALL_COUNT, one_of, phrase
from toolkit.outbox.rows import OutboxRow
from toolkit.outbox.signals import OUTBOX_TABLE

FORMAT = 4
"""Raise it with any change to these tables that an earlier release must not work beside."""
LANE_INDEX = "idx_lane"
BY_PRIMARY_KEY = "FORCE INDEX (PRIMARY)"

metadata = MetaData()


def _table(name: str, *parts: Any, **info: bool) -> Table:
    return Table(name, metadata, *parts, info=info, mysql_engine="InnoDB", mysql_default_charset="utf8mb4")


def _only_row() -> Column[int]:
    return Column("id", SMALL_COUNT, primary_key=True, autoincrement=False)


# The queue. An application adds a row in the same transaction as the change that it signals.
outbox = _table(
    OUTBOX_TABLE,
    Column("id", BIG_COUNT, primary_key=True),
    Column("entity_type", String(50), nullable=False),
    Column("entity_ids", JSON, nullable=False),
    Column("event_type", String(50), nullable=False),
    Column("metadata", JSON),
    Column(
        "status", one_of("pending", "processing", "done", "failed"), nullable=False, server_default="pending"
    ),
    Column("retry_count", SMALL_COUNT, nullable=False, server_default=text("0")),
    Column("retry_after", MOMENT),
    Column("created_at", MOMENT, nullable=False, server_default=phrase("statement_time")),
    Column("locked_at", MOMENT),
    Column("processed_at", MOMENT),
    Column("error", Text),
    Column("claimed_by", BIG_COUNT),
    Column("crashes", SMALL_COUNT, nullable=False, server_default=text("0")),
    # The toolkit has no use for this one. Workers in other languages claim by it.
    Index("idx_claim", "status", "retry_after", "created_at", info={"is_spare": True}),
    Index(
        LANE_INDEX,
        "status",
        "entity_type",
        "event_type",
        "retry_after",
        "id",
        info={"is_needed_for": "status <> 'done'"},
    ),
    is_queue=True,
)
ROW_COLUMNS = [outbox.c[name] for name in OutboxRow._fields]

# The counter behind every document's external version.
version = _table("reindex_version", _only_row(), Column("counter", BIG_COUNT, nullable=False))

# What each poller last said of itself, in UTC.
poller = _table(
    "reindex_poller",
    Column("id", BIG_COUNT, primary_key=True, autoincrement=False),
    Column("heartbeat_at", EXACT_MOMENT, nullable=False),
    Column("report", JSON, nullable=False),
)

# While an entity has a row here, every write also goes to this index.
rebuild = _table(
    "reindex_rebuild",
    Column("entity_type", String(50), primary_key=True),
    Column("index_name", String(255), nullable=False),
    Column("definition", String(64), nullable=False),
)

# Signals that a writer could not apply to the index being rebuilt. The rebuild applies them itself.
replay = _table(
    "reindex_replay",
    Column("id", BIG_COUNT, primary_key=True),
    Column("entity_type", String(50), nullable=False),
    Column("event_type", String(50), nullable=False),
    Column("entity_ids", JSON, nullable=False),
    Column("metadata", JSON),
    Index("idx_entity", "entity_type", "id"),
)

# The outbox's next id, about once a minute, in UTC. It dates rows, whose created_at is in any time zone.
mark = _table(
    "reindex_mark",
    Column("seen_at", MOMENT, primary_key=True),
    Column("next_id", BIG_COUNT, nullable=False),
)

# The triggers as last installed, in the newest row. The server hides them from users who may not change them.
capture = _table(
    "reindex_capture",
    Column("id", COUNT, primary_key=True),
    Column("triggers", JSON, nullable=False),
    Column("tables_created", JSON),
)

# Whether each entity's index is known to be right, how far the audit has got, and whether it is paused.
verification = _table(
    "reindex_verification",
    Column("entity_type", String(50), primary_key=True),
    Column("doubt", Text),
    Column("doubts_raised", BIG_COUNT, nullable=False, server_default=text("0")),
    Column("needs_fill", Boolean, nullable=False, server_default=false()),
    Column("evidence", JSON),
    Column("progress", JSON),
    Column("repaired", BIG_COUNT, nullable=False, server_default=text("0")),
    Column("repaired_ids", JSON),
    Column("is_paused", Boolean, nullable=False, server_default=false()),
)

# What the pollers wrote and how far behind they were, for the last hour. A moment is in Unix time.
activity = _table(
    "reindex_activity",
    Column("moment", BIG_COUNT, primary_key=True, autoincrement=False),
    Column("entity_type", String(50), primary_key=True),
    Column("documents", BIG_COUNT, nullable=False),
    Column("lag_seconds", BIG_COUNT, nullable=False),
)

# For an entity with conditions on NOW(): the rows whose moment came before this have been queued. It is in UTC.
sweep = _table(
    "reindex_sweep",
    Column("entity_type", String(50), primary_key=True),
    Column("schedule", String(16), primary_key=True),
    Column("swept_until", EXACT_MOMENT, nullable=False),
)

# A backfill, rebuild or reconcile that is running or was interrupted.
fill = _table(
    "reindex_fill",
    Column("entity_type", String(50), primary_key=True),
    Column("job", String(16), primary_key=True),
    Column("run", BIG_COUNT, nullable=False),
    Column("outset", JSON, nullable=False),
    Column("is_done", Boolean, nullable=False, server_default=false()),
)

# The key ranges that such a run has handed out. A finished one has a result.
key_range = _table(
    "reindex_range",
    Column("run", BIG_COUNT, primary_key=True, autoincrement=False),
    Column("number", COUNT, primary_key=True, autoincrement=False),
    Column("bounds", JSON, nullable=False),
    Column("documents", COUNT, nullable=False, server_default=text("0")),
    Column("result", JSON),
)

# The format of all of these. Format 1 had no such table.
format_version = _table("reindex_format", _only_row(), Column("version", Integer, nullable=False))
