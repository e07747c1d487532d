"""Copies of tables."""

from toolkit.harness.checker.schema import reflect
from toolkit.harness.sql import Connection, query, quoted
from toolkit.harness.stack.postgresql import run_client
from toolkit.harness.stack.servers import DatabaseServer

_KEYS = """
    SELECT format('ALTER TABLE %%s ADD %%s', conrelid::regclass, pg_get_constraintdef(oid)) FROM pg_constraint
    WHERE contype = 'f' AND conparentid = 0 AND %s::regclass IN (conrelid, confrelid)
"""


def copy_and_swap(connection: Connection, table: str) -> None:
    original = reflect(connection)[table]
    copy = original.sql.removesuffix(original.alias) + "harness_new"
    columns = ", ".join(quoted(name) for name, column in original.columns.items() if not column.generated)
    steps = [
        f"CREATE TABLE {copy} (LIKE {original.sql} INCLUDING ALL)",
        f"INSERT INTO {copy} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM {original.sql}",
        f"DROP TABLE {original.sql} CASCADE",
        f"ALTER TABLE {copy} RENAME TO {original.alias}",
        *(key for (key,) in query(connection, _KEYS, [original.sql.replace("`", '"')])),
    ]
    query(connection, ";\n".join(steps))


def copy_database(server: DatabaseServer, original: str, copy: str) -> None:
    run_client("psql", server, copy, script=run_client("pg_dump", server, original))
