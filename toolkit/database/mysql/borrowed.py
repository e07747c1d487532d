"""An application's own connection, used inside its transaction."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import pymysql

from toolkit.database.sql import Row
from toolkit.errors import ConfigError


class Borrowed:
    """Never commits or rolls back, and lets the driver's errors through for the application to handle."""

    def __init__(self, connection: Any) -> None:
        # Told apart by their methods, so that a PyMySQL application does not pay for importing SQLAlchemy.
        self._connection = connection.connection() if hasattr(connection, "get_bind") else connection
        self._is_pymysql = isinstance(connection, pymysql.Connection)
        if not (self._is_pymysql or hasattr(self._connection, "exec_driver_sql")):
            raise ConfigError(
                "Pass the SQLAlchemy Connection or Session, or the PyMySQL connection, that holds your "
                f"transaction; not a {type(connection).__name__}."
            )

    def rows(self, sql: str) -> Sequence[Row]:
        if self._is_pymysql:
            with closing(self._connection.cursor(pymysql.cursors.Cursor)) as cursor:
                cursor.execute(sql)
                return list(cursor.fetchall())
        result = self._connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
        return [tuple(row) for row in result] if result.returns_rows else []
