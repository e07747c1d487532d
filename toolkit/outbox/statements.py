"""SQLAlchemy Core statements as text, for the toolkit's own connections and for `init --sql`."""

from typing import Any

from sqlalchemy import ClauseElement, ColumnElement, literal_column
from sqlalchemy.dialects.mysql.pymysql import MySQLDialect_pymysql

from toolkit.database.sql import literal

# With named parameters, the compiler leaves a percent sign as it is.
DIALECT = MySQLDialect_pymysql(paramstyle="named")


def to_sql(statement: ClauseElement) -> str:
    return str(statement.compile(dialect=DIALECT, compile_kwargs={"literal_binds": True})).strip()


def value(constant: int | str | None) -> ColumnElement[Any]:
    """Unlike SQLAlchemy's own literals, this reads the same under any sql_mode and character set."""
    return literal_column(literal(constant))
