"""Read table definitions from a live connection.

This uses SHOW statements rather than SQLAlchemy's inspector because it also runs inside an application's
open transaction on a bare PyMySQL connection, and rather than information_schema because MariaDB hides
constraints there from a user who can only SELECT.
"""

import re
from collections.abc import Container, Sequence
from itertools import groupby

from toolkit.database.mysql.sql import NO_LIMIT, quote
from toolkit.database.sql import Queryable, Row
from toolkit.database.tables import Column, ForeignKey, Index, Kind, Table

_TYPES = {
    Kind.INTEGER: "tinyint smallint mediumint int bigint year",
    Kind.TEXT: "char varchar tinytext text mediumtext longtext",
    Kind.BINARY: "binary varbinary tinyblob blob mediumblob longblob geometry point linestring "
    "polygon multipoint multilinestring multipolygon geometrycollection geomcollection",
}
_KINDS = {kind.name.lower(): kind for kind in Kind} | {
    name: kind for kind, names in _TYPES.items() for name in names.split()
}

_NAME = r'(?:`(?:[^`]|``)+`|"(?:[^"]|"")+"|[\w$]+)'
_NAMES = rf"{_NAME}(?:, ?{_NAME})*"
_ACTION = "CASCADE|SET NULL|SET DEFAULT|RESTRICT|NO ACTION"
_FOREIGN_KEY = re.compile(
    rf"^ +CONSTRAINT {_NAME} FOREIGN KEY \((?P<columns>{_NAMES})\) "
    rf"REFERENCES (?:(?P<database>{_NAME})\.)?(?P<table>{_NAME}) \((?P<referenced>{_NAMES})\)"
    rf"(?: ON DELETE (?P<delete>{_ACTION}))?(?: ON UPDATE (?P<update>{_ACTION}))?",
    re.MULTILINE,
)
# On MariaDB a JSON column is a LONGTEXT with this check.
_JSON_CHECK = re.compile(rf"CHECK \(json_valid\(({_NAME})\)\),?$", re.MULTILINE)
_GENERATED = re.compile(rf"^ +({_NAME}) .*? GENERATED ALWAYS AS \((.*)\) VIRTUAL", re.MULTILINE)
_PERIOD_END = re.compile(rf"^ +({_NAME}) .*? GENERATED ALWAYS AS ROW END", re.MULTILINE)
_STRING = r"'(?:[^'\\]|\\.)*'"
_QUOTED_NAME = r'`(?:[^`]|``)+`|"(?:[^"]|"")+"'
# MariaDB allows these in a virtual column, and prints each under one spelling.
_VOLATILE = re.compile(
    r"@|\b(current_\w+|utc_\w+|curdate|curtime|sysdate|rand|random_bytes|uuid\w*|sys_guid|(session_)?user"
    r"|database|connection_id|last_insert_id|found_rows|row_count)\(|\bunix_timestamp\(\)"
)


def list_tables(connection: Queryable) -> dict[str, str | None]:
    return {
        name: "a view" if kind == "VIEW" else None for name, kind in _show(connection, "SHOW FULL TABLES")
    }


def read_table(connection: Queryable, name: str) -> Table:
    definition = connection.rows(f"SHOW CREATE TABLE {quote(name)}")[0][1]
    json_columns = {_unquote(column) for column in _JSON_CHECK.findall(definition)}
    volatile = _volatile_columns(definition)
    columns = {}
    for column, declared, collation, null, _, _, extra, *_ in _show(
        connection, f"SHOW FULL COLUMNS FROM {quote(name)}"
    ):
        kind = _KINDS.get(re.split(r"\W", declared)[0], Kind.OTHER)
        if column in json_columns and kind is Kind.TEXT:
            kind = Kind.JSON
        generated = " GENERATED" in extra
        columns[column] = Column(
            connection.dialect,
            column,
            kind,
            declared,
            collation,
            null == "YES",
            generated,
            column in volatile,
        )
    period = {_unquote(column) for column in _PERIOD_END.findall(definition)}
    indexes = read_indexes(connection, name, columns.keys() - period)
    foreign_keys = tuple(_foreign_key(name, match) for match in _FOREIGN_KEY.finditer(definition))
    engine = re.search(r"^\) ENGINE=(\w+)", definition, re.MULTILINE)
    engine_name = engine[1] if engine else ""
    flaw = None if engine_name == "InnoDB" else (engine_name, f"ALTER TABLE {quote(name)} ENGINE = InnoDB;")
    return Table(connection.dialect, name, columns, indexes, foreign_keys, flaw)


def read_indexes(connection: Queryable, table: str, columns: Container[str]) -> tuple[Index, ...]:
    """Those that a join can use."""
    index_rows = _show(
        connection,
        f"SHOW INDEX FROM {quote(table)} WHERE Index_type <> 'FULLTEXT' "
        "/*M! AND Ignored = 'NO' */ /*!80000 AND Visible = 'YES' */",
    )
    return tuple(
        # MariaDB adds the end of a row's period to the keys of a system-versioned table.
        Index(index, tuple(row[4] for row in rows if row[4] in columns or not row[4]), not int(repeats))
        for (repeats, index), rows in groupby(index_rows, key=lambda row: row[1:3])
    )


def _volatile_columns(definition: str) -> set[str]:
    """A generated column can read only those before it, so one pass finds the indirect ones too."""
    volatile: set[str] = set()
    for name, expression in _GENERATED.findall(definition):
        quoted = re.findall(f"{_STRING}|{_QUOTED_NAME}", expression)
        # Each leaves a mark, so that a function of one column does not look like one of none.
        bare = re.sub(f"{_STRING}|{_QUOTED_NAME}", "?", expression)
        if _VOLATILE.search(bare) or volatile.intersection(map(_unquote, quoted)):
            volatile.add(_unquote(name))
    return volatile


def _show(connection: Queryable, statement: str) -> Sequence[Row]:
    """An application's sql_select_limit would cut the list short, and SHOW takes no LIMIT to override it."""
    ((limit,),) = connection.rows("SELECT @@sql_select_limit LIMIT 1")
    if limit == NO_LIMIT:
        return connection.rows(statement)
    connection.rows(f"SET sql_select_limit = {NO_LIMIT}")
    try:
        return connection.rows(statement)
    finally:
        connection.rows(f"SET sql_select_limit = {limit}")


def _foreign_key(table: str, match: re.Match[str]) -> ForeignKey:
    return ForeignKey(
        table=table,
        columns=tuple(map(_unquote, re.findall(_NAME, match["columns"]))),
        referenced_table=_unquote(match["table"]),
        referenced_columns=tuple(map(_unquote, re.findall(_NAME, match["referenced"]))),
        on_delete=match["delete"] or "RESTRICT",
        on_update=match["update"] or "RESTRICT",
        referenced_database=match["database"] and _unquote(match["database"]),
    )


def _unquote(name: str) -> str:
    mark = name[0]
    return name[1:-1].replace(mark * 2, mark) if mark in '`"' else name
