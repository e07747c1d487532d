"""A primary and its replica, behind one address that can be moved from the first to the second."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from toolkit.harness.sql import query
from toolkit.harness.stack.killable import Killable
from toolkit.harness.stack.local_database import launch_database, local_database
from toolkit.harness.stack.postgresql import SUPERUSER, launch_postgresql
from toolkit.harness.stack.relay import RelayLink
from toolkit.harness.stack.servers import DatabaseServer


@dataclass(frozen=True)
class _Commands:
    position: str
    has_reached: str
    promote: tuple[str, ...]
    follow: str = ""


_RESET = ("STOP REPLICA", "RESET REPLICA ALL")
_COMMANDS = {
    "mariadb": _Commands(
        "SHOW MASTER STATUS",
        "SELECT MASTER_POS_WAIT(%s, %s, 1) >= 0",
        _RESET,
        "CHANGE MASTER TO MASTER_HOST = %s, MASTER_PORT = %s, MASTER_USER = %s, MASTER_PASSWORD = %s, "
        "MASTER_LOG_FILE = %s, MASTER_LOG_POS = %s",
    ),
    "mysql": _Commands(
        "SHOW BINARY LOG STATUS",
        "SELECT SOURCE_POS_WAIT(%s, %s, 1) >= 0",
        _RESET,
        "CHANGE REPLICATION SOURCE TO SOURCE_HOST = %s, SOURCE_PORT = %s, SOURCE_USER = %s, "
        "SOURCE_PASSWORD = %s, SOURCE_LOG_FILE = %s, SOURCE_LOG_POS = %s, GET_SOURCE_PUBLIC_KEY = 1",
    ),
    "postgresql": _Commands(
        "SELECT pg_current_wal_flush_lsn()::text",
        "SELECT pg_last_wal_replay_lsn() >= %s FROM pg_sleep(0.05)",
        ("SELECT pg_promote()",),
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
        """`replica` has an account that may promote it."""
        self._primary_process, self._primary, self._replica = primary, primary.ready(), replica
        self._address = address
        self._commands = _COMMANDS[replica.flavour]
        self.stream = stream
        """The replica reads the primary's log through this link."""
        self.server = self._primary.through(address)
        """Whichever of the two is the primary."""

    def has_caught_up(self) -> bool:
        with self._replica.connect() as connection:
            return bool(query(connection, self._commands.has_reached, _position(self._primary))[0][0])

    def fail_over(self) -> None:
        """The primary is killed, and whatever it had not sent is lost."""
        self._primary_process.kill()
        self.stream.cut()
        with self._replica.connect() as connection:
            for statement in self._commands.promote:
                query(connection, statement)
        self._address.move_to(self._replica)


@contextmanager
def replicated_database(flavour: str) -> Iterator[Replication]:
    logging = ["--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0", "--server-id=1"]
    is_postgresql = flavour == "postgresql"
    with (
        launch_database(flavour, [] if is_postgresql else logging) as primary,
        RelayLink(primary.ready()) as address,
        RelayLink(primary.ready()) as stream,
        (_standby if is_postgresql else _replica)(primary.ready().through(stream)) as replica,
    ):
        yield Replication(primary, replica, address, stream)


@contextmanager
def _standby(primary: DatabaseServer) -> Iterator[DatabaseServer]:
    with launch_postgresql(standby_of=primary) as standby:
        yield replace(standby.ready(), user=SUPERUSER)


@contextmanager
def _replica(primary: DatabaseServer) -> Iterator[DatabaseServer]:
    with local_database(primary.flavour, ["--server-id=2", "--relay-log=relay"]) as replica:
        with replica.connect() as connection:
            # Clients must be able to log in to either, as they can after a real failover.
            query(connection, "ALTER USER %s@'%%' IDENTIFIED BY %s", (primary.user, primary.password))
            source = (primary.host, primary.port, primary.user, primary.password)
            query(connection, _COMMANDS[primary.flavour].follow, (*source, *_position(primary)))
            query(connection, "START REPLICA")
        yield replace(replica, password=primary.password)


def _position(primary: DatabaseServer) -> tuple[object, ...]:
    with primary.connect() as connection:
        return tuple(query(connection, _COMMANDS[primary.flavour].position)[0][:2])
