"""Copies of tables."""

import re

from toolkit.harness.sql import Connection, phrases, query, quoted
from toolkit.harness.stack.servers import DatabaseServer

_CONSTRAINT_NAME = re.compile(r"CONSTRAINT `(?:[^`]|``)+` ")


def copy_and_swap(connection: Connection, table: str) -> None:
    ((database,),) = query(connection, "SELECT DATABASE()")
    _copy_table(connection, database, table, "harness_new")
    query(connection, f"DROP TABLE {quoted(table)}")
    query(connection, f"RENAME TABLE harness_new TO {quoted(table)}")


def copy_database(server: DatabaseServer, original: str, copy: str) -> None:
    with server.connect(original) as source, server.connect(copy) as target:
        for (table,) in query(source, phrases(source).tables):
            _copy_table(target, original, table, table)


def _copy_table(connection: Connection, database: str, table: str, copy: str) -> None:
    query(connection, "SET foreign_key_checks = 0, sql_mode = 'NO_AUTO_VALUE_ON_ZERO'")
    source = f"{quoted(database)}.{quoted(table)}"
    definition = query(connection, f"SHOW CREATE TABLE {source}")[0][1].partition("\n")[2]
    query(connection, f"CREATE TABLE {quoted(copy)} (\n{_CONSTRAINT_NAME.sub('', definition)}")
    described = query(connection, f"SHOW COLUMNS FROM {source}")
    columns = ", ".join(quoted(name) for name, *_, extra in described if " GENERATED" not in extra)
    query(connection, f"INSERT INTO {quoted(copy)} ({columns}) SELECT {columns} FROM {source}")
