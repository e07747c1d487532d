"""The harness's own connections to a scenario's database."""

from contextlib import suppress

import pymysql

from toolkit.harness.sql import Connection, query
from toolkit.harness.stack import DatabaseServer

# Strict, so that a value is refused and never cut short; but stored zero dates can still be copied.
_SESSION = "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES'"


class Connections:
    def __init__(self, server: DatabaseServer, database: str) -> None:
        self.server = server
        self._database = database
        self._made: list[Connection] = []

    def new(self) -> Connection:
        connection = self.server.connect(self._database)
        self._made.append(connection)
        query(connection, _SESSION)
        return connection

    def reopen(self) -> None:
        """After the server has been restarted or replaced."""
        self.close()
        for connection in self._made:
            connection.connect()
            query(connection, _SESSION)

    def close(self) -> None:
        for connection in self._made:
            with suppress(pymysql.MySQLError):
                connection.close()
