"""What people do to a schema, and to a database, while the worker runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pymysql

from toolkit.background import in_background
from toolkit.harness.sql import Connection, query, quoted
from toolkit.harness.workload.rows import Rows
from toolkit.harness.world.world import World

_CONSTRAINT_NAME = re.compile(r"CONSTRAINT `(?:[^`]|``)+` ")


@contextmanager
def waiting_alter(world: World, table: str) -> Iterator[None]:
    """It waits behind an open transaction until the block ends, and every other use of the table waits behind it."""
    reporting, migrating = world.connections.new(), world.connections.new()
    ((connection_id,),) = query(migrating, "SELECT CONNECTION_ID()")
    query(reporting, "BEGIN")
    query(reporting, f"SELECT 1 FROM {quoted(table)} LIMIT 1")
    altering = in_background(query, migrating, f"ALTER TABLE {quoted(table)} COMMENT 'altered', FORCE")
    try:
        world.history.record("fault", f"alter {table} behind an open transaction")
        state = (
            "SELECT STATE FROM information_schema.PROCESSLIST WHERE ID = %s AND STATE LIKE '%%metadata lock'"
        )
        world.wait_for_fault("the ALTER was waiting", lambda: world.sql(state, [connection_id]))
        yield
    finally:
        query(reporting, "COMMIT")
        altering.result()
    world.history.record("repair", "end the transaction")


@contextmanager
def renamed_column(world: World, rows: Rows) -> Iterator[bool]:
    """The one that takes stamps. The workload follows it, and the config does not. False if the schema refuses."""
    old, new = str(rows.stamp_column), "harness_renamed"
    renaming = f"ALTER TABLE {quoted(rows.table.name)} RENAME COLUMN"
    try:
        world.sql(f"{renaming} {quoted(old)} TO {new}")
    except pymysql.OperationalError as refusal:
        world.step(f"{rows.table.name}.{old} cannot be renamed: {refusal.args[-1]}")
        yield False
        return
    world.history.record("fault", f"rename the column {old}")
    rows.stamp_column = new
    yield True
    rows.stamp_column = old
    world.sql(f"{renaming} {new} TO {quoted(old)}")
    world.history.record("repair", "rename it back")


def copy_and_swap(world: World, table: str) -> None:
    """As an online schema change does. The table's triggers go with the original."""
    connection = world.connections.new()
    ((database,),) = query(connection, "SELECT DATABASE()")
    _copy_table(connection, database, table, "harness_new")
    query(connection, f"DROP TABLE {quoted(table)}")
    query(connection, f"RENAME TABLE harness_new TO {quoted(table)}")
    world.history.record("fault", f"swap a copy in for {table}")


@contextmanager
def staging_copy(world: World) -> Iterator[tuple[Connection, str]]:
    """Every table, the toolkit's included, in a second database. Gives a connection to it, and its URL."""
    server, name = world.connections.server, f"{world.config.prefix}_staging"
    ((original,),) = world.sql("SELECT DATABASE()")
    server.create_database(name)
    try:
        with server.connect(name) as connection:
            for table, _ in world.sql("SHOW FULL TABLES WHERE Table_type <> 'VIEW'"):
                _copy_table(connection, original, table, table)
            world.history.record("fault", "copy the database for staging, with the same config")
            yield connection, server.url(name)
    finally:
        server.drop_database(name)


def _copy_table(connection: Connection, database: str, table: str, copy: str) -> None:
    query(connection, "SET foreign_key_checks = 0, sql_mode = 'NO_AUTO_VALUE_ON_ZERO'")
    source = f"{quoted(database)}.{quoted(table)}"
    definition = query(connection, f"SHOW CREATE TABLE {source}")[0][1].partition("\n")[2]
    query(connection, f"CREATE TABLE {quoted(copy)} (\n{_CONSTRAINT_NAME.sub('', definition)}")
    described = query(connection, f"SHOW COLUMNS FROM {source}")
    columns = ", ".join(quoted(name) for name, *_, extra in described if " GENERATED" not in extra)
    query(connection, f"INSERT INTO {quoted(copy)} ({columns}) SELECT {columns} FROM {source}")
