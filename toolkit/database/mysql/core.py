"""The toolkit's own statements and tables, in the words of MariaDB and MySQL."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ClauseElement, Column, Index, Table
from sqlalchemy.dialects.mysql import insert
from sqlalchemy.dialects.mysql.pymysql import MySQLDialect_pymysql
from sqlalchemy.schema import CreateTable

from toolkit.database.dialect import Dialect

PHRASES = {
    "exact_now": "UTC_TIMESTAMP(6)",
    "statement_time": "CURRENT_TIMESTAMP",
    "unix_time": "UNIX_TIMESTAMP()",
    "seconds_after": "TIMESTAMPADD(SECOND, {1}, {0})",
    "seconds_between": "TIMESTAMPDIFF(SECOND, {0}, {1})",
    "microseconds_since": "TIMESTAMPDIFF(MICROSECOND, {0}, UTC_TIMESTAMP(6))",
    "json_text": "{0}",
    # It brings a value back with an INSERT's reply, which saves each edit a round trip.
    "given_back": "LAST_INSERT_ID({0})",
    "takes_any_script": "CHARSET(MAX({0})) = 'utf8mb4'",
    "nulls_first": "{0}",
    # Naming the column that is NULL in the order too would make the server sort the rows.
    "order_after_null": "{1}",
    "pair_is_above": "({0} > {2} OR {0} = {2} AND {1} > {3})",
    # An outbox made by someone else may not check that the column is JSON.
    "listed_items": (
        "JSON_TABLE(IF(JSON_VALID({0}), {0}, '[]'), '$[*]' COLUMNS (listed TEXT CHARACTER SET utf8mb4 PATH '$'))"
    ),
}
_WRITER: Any = MySQLDialect_pymysql(paramstyle="pyformat")
_WRITER.phrases = PHRASES


def compiled(dialect: Dialect, core: ClauseElement) -> Any:
    return core.compile(dialect=_WRITER)


def upsert(
    table: Table, values: Mapping[str, Any], changes: Mapping[str, Any], gives_back: Column[Any] | None
) -> ClauseElement:
    adding = insert(table).values(values)
    return adding.on_duplicate_key_update(dict(changes)) if changes else adding.prefix_with("IGNORE")


def indexes_of(table: Table) -> list[Index]:
    return sorted(table.indexes, key=lambda index: str(index.name))


def creation_sql(dialect: Dialect, table: Table) -> str:
    """The keys go inside the statement, where IF NOT EXISTS covers them too."""
    columns, _, options = (
        str(compiled(dialect, CreateTable(table, if_not_exists=True))).strip().rpartition("\n)")
    )
    keys = "".join(f", \n\t{_key(index)}" for index in indexes_of(table))
    return f"{columns}{keys}\n) {options}".replace(" \n", "\n")


def add_index_sql(dialect: Dialect, table: Table, index: Index) -> str:
    return f"ALTER TABLE {table.name} ADD {_key(index)}, ALGORITHM = INPLACE, LOCK = NONE"


def _key(index: Index) -> str:
    return f"KEY {index.name} ({', '.join(column.name for column in index.columns)})"
