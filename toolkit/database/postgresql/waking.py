"""Wake a dozing poller when a row is queued.

NOTIFY makes commits wait for each other, so it is sent only while a poller dozes, which it shows by holding a
lock. A writer that finds the lock free keeps a share of it, so that no poller can doze off before that commit.
"""

import hashlib

from toolkit.database.postgresql.dialect import PostgreSQL

# A transaction that has sent a notice cannot be prepared for a two-phase commit.
MAY_NOTIFY = "pg_catalog.current_setting('max_prepared_transactions') = '0'"


def lock_key(dialect: PostgreSQL, name: str) -> str:
    return f"hashtextextended({dialect.literal(name)}, 0)"


def channel(dialect: PostgreSQL, table: str) -> str:
    """It is also the name of the lock."""
    return f"reindex_{hashlib.sha256(dialect.table(table).encode()).hexdigest()[:12]}"


def waking_trigger(dialect: PostgreSQL, table: str) -> list[str]:
    name, function = channel(dialect, table), dialect.table(f"{table}_wake")
    is_dozing = f"NOT pg_catalog.pg_try_advisory_xact_lock_shared(pg_catalog.{lock_key(dialect, name)})"
    return [
        f"CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql\n"
        f"AS 'BEGIN NOTIFY {name}; RETURN NULL; END'",
        f"CREATE OR REPLACE TRIGGER wake AFTER INSERT ON {dialect.table(table)} FOR EACH STATEMENT\n"
        f"WHEN ({MAY_NOTIFY} AND {is_dozing})\nEXECUTE FUNCTION {function}()",
    ]
