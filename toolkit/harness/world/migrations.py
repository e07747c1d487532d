"""What people do to a schema, and to a database, while the worker runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolkit.background import in_background
from toolkit.harness.sql import Connection, query, quoted, reason
from toolkit.harness.workload.rows import Rows
from toolkit.harness.world.world import World


@contextmanager
def waiting_alter(world: World, table: str) -> Iterator[None]:
    """It waits behind an open transaction until the block ends, and every other use of the table waits behind it."""
    reporting, migrating = world.connections.new(), world.connections.new()
    phrases, table_sql = world.connections.flavour.phrases, world.connections.flavour.table_sql(table)
    ((connection_id,),) = query(migrating, phrases.connection_id)
    query(reporting, "BEGIN")
    query(reporting, f"SELECT 1 FROM {table_sql} LIMIT 1")
    altering = in_background(query, migrating, phrases.slow_alter.format(table_sql))
    try:
        world.history.record("fault", f"alter {table} behind an open transaction")
        state = phrases.is_waiting_for_table.format(connection_id)
        world.wait_for_fault("the ALTER was waiting", lambda: world.sql(state))
        yield
    finally:
        query(reporting, "COMMIT")
        altering.result()
    world.history.record("repair", "end the transaction")


@contextmanager
def renamed_column(world: World, rows: Rows) -> Iterator[bool]:
    """The one that takes stamps. The workload follows it, and the config does not. False if the schema refuses."""
    old, new = str(rows.stamp_column), "harness_renamed"
    renaming = f"ALTER TABLE {rows.table.sql} RENAME COLUMN"
    try:
        world.sql(f"{renaming} {quoted(old)} TO {new}")
    except world.connections.flavour.error as refusal:
        world.step(f"{rows.table.name}.{old} cannot be renamed: {reason(refusal)}")
        yield False
        return
    world.history.record("fault", f"rename the column {old}")
    rows.stamp_column = new
    yield True
    rows.stamp_column = old
    world.sql(f"{renaming} {new} TO {quoted(old)}")
    world.history.record("repair", "rename it back")


@contextmanager
def renamed_table(world: World, table: str) -> Iterator[None]:
    flavour = world.connections.flavour
    original, alias = flavour.table_sql(table), flavour.table_alias(table)
    world.history.record("fault", f"rename the table {table}")
    world.sql(flavour.phrases.rename_table.format(original, "harness_renamed"))
    yield
    world.history.record("repair", "rename it back")
    world.sql(flavour.phrases.rename_table.format(original.removesuffix(alias) + "harness_renamed", alias))


def copy_and_swap(world: World, table: str) -> None:
    """As an online schema change does. The table's triggers go with the original."""
    world.connections.flavour.copy_and_swap(world.connections.new(), table)
    world.history.record("fault", f"swap a copy in for {table}")


@contextmanager
def staging_copy(world: World) -> Iterator[tuple[Connection, str]]:
    """Every table, the toolkit's included, in a second database. Gives a connection to it, and its URL."""
    server, name = world.connections.server, f"{world.config.prefix}_staging"
    server.create_database(name)
    try:
        world.connections.flavour.copy_database(server, world.connections.database, name)
        with server.connect(name) as connection:
            world.history.record("fault", "copy the database for staging, with the same config")
            yield connection, server.url(name)
    finally:
        server.drop_database(name)
