"""The type of an expression, as the server describes it."""

from pymysql.constants import FIELD_TYPE

from toolkit.database.mysql.connection import Connection
from toolkit.database.tables import Kind, Table

_KINDS = {
    **dict.fromkeys(
        (
            FIELD_TYPE.TINY,
            FIELD_TYPE.SHORT,
            FIELD_TYPE.INT24,
            FIELD_TYPE.LONG,
            FIELD_TYPE.LONGLONG,
            FIELD_TYPE.YEAR,
        ),
        Kind.INTEGER,
    ),
    FIELD_TYPE.BIT: Kind.BIT,
    FIELD_TYPE.NEWDECIMAL: Kind.DECIMAL,
    FIELD_TYPE.FLOAT: Kind.FLOAT,
    FIELD_TYPE.DOUBLE: Kind.DOUBLE,
    FIELD_TYPE.DATE: Kind.DATE,
    FIELD_TYPE.DATETIME: Kind.DATETIME,
    FIELD_TYPE.TIMESTAMP: Kind.TIMESTAMP,
    FIELD_TYPE.TIME: Kind.TIME,
    FIELD_TYPE.JSON: Kind.JSON,
    FIELD_TYPE.NULL: Kind.TEXT,
}


def kind_of(connection: Connection, table: Table, expression: str) -> Kind:
    """It reads no row."""
    # With an aggregate, the result has one row even so, and only a row can name the character set.
    description, rows = connection.described_rows(
        f"SELECT {expression}, CHARSET({expression}), COUNT(*) FROM {table.sql} WHERE FALSE"
    )
    return _KINDS.get(description[0][1]) or (Kind.BINARY if rows[0][1] == "binary" else Kind.TEXT)
