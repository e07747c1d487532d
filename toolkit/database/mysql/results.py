"""The type of an expression, as the server describes it."""

import re

from pymysql.constants import FIELD_TYPE

from toolkit.database.session import Session
from toolkit.database.tables import Column, Kind, Table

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


# MariaDB describes what these give as text, and MySQL as JSON.
_GIVES_JSON = re.compile(
    r"(?is)\(json_(array|object|extract|keys|query|merge\w*|set|insert|replace|remove)\s*\(.*\)"
)


def result_of(session: Session, table: Table, expression: str, name: str, *, is_point: bool) -> Column:
    """It reads no row."""
    # With an aggregate, the result has one row even so, and only a row can name the character set.
    description, rows = session.described_rows(
        f"SELECT {expression}, CHARSET({expression}), COUNT(*) FROM {table.sql} WHERE FALSE"
    )
    kind = _KINDS.get(description[0][1]) or (Kind.BINARY if rows[0][1] == "binary" else Kind.TEXT)
    if kind is Kind.TEXT and _GIVES_JSON.fullmatch(expression[:-1]):
        kind = Kind.JSON
    declared_type = kind.name.lower()
    if kind is Kind.BINARY:
        declared_type = "point" if is_point else "varbinary"
    return Column(table.dialect, name, kind, declared_type, None, nullable=True, generated=True)
