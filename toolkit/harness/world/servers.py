"""Kill, restart and replace the servers that a scenario has asked for in its `NEEDS`."""

from toolkit.harness.checker.history import Inconclusive
from toolkit.harness.sql import query
from toolkit.harness.stack.arrangements import Arrangement
from toolkit.harness.stack.replication import Replication
from toolkit.harness.world.connections import Connections
from toolkit.harness.world.engine import Engine
from toolkit.harness.world.monitor import Monitor
from toolkit.harness.world.referee import Referee

# A server's start is known only to a few seconds, so a restart just after it cannot be told from it.
_SHORTEST_UPTIME = 8


class Servers:
    def __init__(
        self, own: Arrangement, connections: Connections, engine: Engine, monitor: Monitor, referee: Referee
    ) -> None:
        self._own, self._connections, self._engine, self._monitor = own, connections, engine, monitor
        self._referee, self._history = referee, referee.history

    def crash_database(self) -> None:
        """Kill it and start it again. Nothing can write meanwhile, so there is no moment between the two."""
        database = self._own.database
        if database is None:
            raise _not_asked_for("killable")
        self._referee.comes_true(lambda: self._uptime() > _SHORTEST_UPTIME)
        with self._monitor.paused():
            database.kill()
            self._history.record("fault", "kill the database with SIGKILL")
            database.start()
            database.ready()
            self._connections.reopen()
        self._history.record("repair", "the database has recovered")

    def kill_node(self, name: str) -> None:
        if not self._own.nodes:
            raise _not_asked_for("killable")
        with self._monitor.paused():
            self._monitor.is_engine_away = True
        self._engine.url = next(
            (url for each, url in self._own.node_urls.items() if each != name), self._engine.url
        )
        self._own.nodes[name].kill()
        self._history.record("fault", f"kill {name} with SIGKILL")

    def start_node(self, name: str) -> None:
        self._own.nodes[name].start()
        self._own.nodes[name].ready()
        self._history.record("repair", f"{name} is back")

    def wait_for_shards(self, *, with_replicas: bool = False) -> None:
        """Until every index can be read again, which is the engine's job and no promise of the worker's."""
        if not self._referee.comes_true(lambda: self._engine.has_shards(with_replicas=with_replicas)):
            raise Inconclusive("OpenSearch did not place its shards in time.")
        with self._monitor.paused():
            self._monitor.is_engine_away = False

    def let_replica_fall_behind(self) -> None:
        if not self._referee.comes_true(self._replication.has_caught_up):
            raise Inconclusive("The replica did not catch up with its primary.")
        self._replication.stream.hold_replies()
        self._history.record("fault", "hold the replica's stream")

    def fail_over(self) -> None:
        # Documents rightly go back to what the replica has.
        with self._monitor.starting_over():
            self._history.record("fault", "kill the primary with SIGKILL")
            self._replication.fail_over()
            self._connections.reopen()
        self._history.record("repair", "promote the replica, at the same address")

    def _uptime(self) -> int:
        with self._connections.server.connect() as connection:
            return int(query(connection, self._connections.flavour.phrases.uptime)[0][-1])

    @property
    def _replication(self) -> Replication:
        if self._own.replication is None:
            raise _not_asked_for("replicated")
        return self._own.replication


def _not_asked_for(kind: str) -> Inconclusive:
    return Inconclusive(
        f'This step needs servers of the scenario\'s own. Add: NEEDS = Needs(servers="{kind}")'
    )
