"""An application's own connection, used inside its transaction."""

from collections.abc import Sequence
from typing import Any

from toolkit.database.dialect import Dialect
from toolkit.database.dialects import postgresql_for
from toolkit.database.mysql.dialect import MySQL
from toolkit.database.sql import Row
from toolkit.errors import ConfigError


class Borrowed:
    """Never commits or rolls back, and lets the driver's errors through for the application to handle."""

    def __init__(self, connection: Any, database_url: str) -> None:
        """The URL only names PostgreSQL's schema, and may be empty."""
        # They are told apart without importing anything, so that an application pays only for its own driver.
        self._connection = connection.connection() if hasattr(connection, "get_bind") else connection
        self._is_bare = not hasattr(self._connection, "exec_driver_sql")
        classes = {f"{each.__module__}.{each.__name__}" for each in type(connection).__mro__}
        if self._is_bare and classes.isdisjoint(("pymysql.connections.Connection", "psycopg.Connection")):
            raise ConfigError(
                "Pass the SQLAlchemy Connection or Session, or the PyMySQL or psycopg connection, that holds your "
                f"transaction; not a {type(connection).__name__}."
            )
        is_postgresql = (
            "psycopg.Connection" in classes
            if self._is_bare
            else self._connection.dialect.name == "postgresql"
        )
        self.dialect: Dialect = postgresql_for(database_url) if is_postgresql else MySQL()

    def rows(self, sql: str) -> Sequence[Row]:
        if self._is_bare:
            with self.dialect.module("session").plain_cursor(self._connection) as cursor:
                cursor.execute(sql)
                return list(cursor.fetchall()) if cursor.description else []
        result = self._connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
        return [tuple(row) for row in result] if result.returns_rows else []
