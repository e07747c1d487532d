"""A primary and its replica, behind one address that can be moved from the first to the second."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from toolkit.harness.sql import query
from toolkit.harness.stack.killable import Killable
from toolkit.harness.stack.local_database import launch_database
from toolkit.harness.stack.relay import RelayLink
from toolkit.harness.stack.servers import DatabaseServer


@dataclass(frozen=True)
class _Commands:
    position: str
    follow: str
    wait: str


_COMMANDS = {
    "mariadb": _Commands(
        "SHOW MASTER STATUS",
        "CHANGE MASTER TO MASTER_HOST = %s, MASTER_PORT = %s, MASTER_USER = %s, MASTER_PASSWORD = %s, "
        "MASTER_LOG_FILE = %s, MASTER_LOG_POS = %s",
        "SELECT MASTER_POS_WAIT(%s, %s, 1)",
    ),
    "mysql": _Commands(
        "SHOW BINARY LOG STATUS",
        "CHANGE REPLICATION SOURCE TO SOURCE_HOST = %s, SOURCE_PORT = %s, SOURCE_USER = %s, "
        "SOURCE_PASSWORD = %s, SOURCE_LOG_FILE = %s, SOURCE_LOG_POS = %s, GET_SOURCE_PUBLIC_KEY = 1",
        "SELECT SOURCE_POS_WAIT(%s, %s, 1)",
    ),
}


class Replication:
    def __init__(
        self,
        primary: Killable[DatabaseServer],
        replica: DatabaseServer,
        address: RelayLink,
        stream: RelayLink,
    ) -> None:
        self._primary_process, self._primary, self._replica = primary, primary.ready(), replica
        self._address = address
        self._commands = _COMMANDS[replica.flavour]
        self.stream = stream
        """The replica reads the primary's log through this link."""
        self.server = self._primary.through(address)
        """Whichever of the two is the primary."""
        self._follow()

    def has_caught_up(self) -> bool:
        with self._replica.connect() as connection:
            ((events,),) = query(connection, self._commands.wait, self._position())
        return events is not None and events >= 0

    def fail_over(self) -> None:
        """The primary is killed, and whatever it had not sent is lost."""
        self._primary_process.kill()
        self.stream.cut()
        with self._replica.connect() as connection:
            query(connection, "STOP REPLICA")
            query(connection, "RESET REPLICA ALL")
        self._address.move_to(self._replica)

    def _follow(self) -> None:
        primary, position = self._primary, self._position()
        with self._replica.connect() as connection:
            # Clients must be able to log in to either, as they can after a real failover.
            query(connection, "ALTER USER %s@'%%' IDENTIFIED BY %s", (primary.user, primary.password))
            source = (self.stream.host, self.stream.port, primary.user, primary.password)
            query(connection, self._commands.follow, (*source, *position))
            query(connection, "START REPLICA")
        self._replica = replace(self._replica, password=primary.password)

    def _position(self) -> tuple[str, int]:
        with self._primary.connect() as connection:
            file, offset, *_ = query(connection, self._commands.position)[0]
        return file, offset


@contextmanager
def replicated_database(flavour: str) -> Iterator[Replication]:
    logging = ["--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0", "--server-id=1"]
    with (
        launch_database(flavour, logging) as primary,
        launch_database(flavour, ["--server-id=2", "--relay-log=relay"]) as replica,
        RelayLink(primary.ready()) as address,
        RelayLink(primary.ready()) as stream,
    ):
        yield Replication(primary, replica.ready(), address, stream)
