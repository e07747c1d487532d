"""The harness's own connections to a scenario's database."""

from contextlib import suppress

from toolkit.harness.flavours import flavour_named
from toolkit.harness.sql import Connection, query
from toolkit.harness.stack import DatabaseServer


class Connections:
    def __init__(self, server: DatabaseServer, database: str) -> None:
        self.server = server
        self.database = database
        self.flavour = flavour_named(server.flavour)
        self._made: list[Connection] = []

    def new(self) -> Connection:
        connection = self.server.connect(self.database)
        self._made.append(connection)
        query(connection, self.flavour.phrases.session)
        return connection

    def reopen(self) -> None:
        """After the server has been restarted or replaced."""
        for connection in self._made:
            self.flavour.reconnect(connection)
            query(connection, self.flavour.phrases.session)

    def close(self) -> None:
        for connection in self._made:
            with suppress(self.flavour.error):
                connection.close()
