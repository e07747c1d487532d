"""The object that a scenario's `run` is given. docs/scenarios.md lists its parts."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import Any, get_args

from toolkit.config import PollerConfig
from toolkit.errors import ConfigError, describe, did_you_mean
from toolkit.events import Event
from toolkit.harness import LISTENING_TOOLKIT
from toolkit.harness.checker import expected_documents
from toolkit.harness.checker.differences import Difference, differences
from toolkit.harness.checker.history import Failed, History
from toolkit.harness.inside.listening import is_request
from toolkit.harness.sql import Connection, query
from toolkit.harness.workload.edits import Workload
from toolkit.harness.workload.stamps import Edit
from toolkit.harness.world import provisioning
from toolkit.harness.world.background import Repeating
from toolkit.harness.world.commands import Commands
from toolkit.harness.world.connections import Connections
from toolkit.harness.world.derived_config import DerivedConfig
from toolkit.harness.world.engine import Engine
from toolkit.harness.world.links import RecordedLink
from toolkit.harness.world.lock import PollerLock
from toolkit.harness.world.monitor import Monitor
from toolkit.harness.world.options import Options
from toolkit.harness.world.outbox import EVERY_ROW, Outbox, Row
from toolkit.harness.world.processes import Process
from toolkit.harness.world.referee import Condition, Referee, summary
from toolkit.harness.world.servers import Servers
from toolkit.harness.world.team import Member, Team
from toolkit.harness.world.traps import Trap, Traps
from toolkit.terminal import counted

_STARTUP_SECONDS = 120
_RANDOM_WRITE_INTERVAL = 0.02


@dataclass
class World(Referee):
    history: History
    options: Options
    random: Random
    config: DerivedConfig
    connection: Connection
    workload: Workload
    outbox: Outbox
    engine: Engine
    lock: PollerLock
    traps: Traps
    search_link: RecordedLink
    database_link: RecordedLink
    worker: Process
    commands: Commands
    monitor: Monitor
    connections: Connections
    servers: Servers
    team: Team

    def __post_init__(self) -> None:
        super().__init__(self.history, self.options.patience)
        self.compared: dict[str, dict[str, Any]] = {}
        """Each entity's documents by id, as the checker last made them."""
        self._expect_alive(self.worker)

    def sql(self, statement: str, parameters: Any = None) -> Sequence[Any]:
        return query(self.connection, statement, parameters)

    def start_standby(self, *, direct: bool = False) -> Process:
        """A second worker. It takes over as soon as the lock is free."""
        standby = self.commands.process("standby", [*self.options.worker_command, "--standby"], direct=direct)
        self.step(f"start the {standby.name}")
        standby.start()
        self._expect_alive(standby)
        return standby

    def share_work(self, count: int) -> list[Member]:
        """Replace the worker with that many shared ones."""
        self.worker.terminate()
        self.expect_exit(self.worker, None)
        self.comes_true(lambda: not self.lock.holder())
        self.step(f"start {count} shared workers")
        members = [self.team.add(self._expect_alive) for _ in range(count)]
        have_joined = self.allow_for_startup(lambda: all(map(self.team.stamps_of, members)))
        self.check("shared workers all join", have_joined, members[-1].process.last_words)
        return members

    def start(self, *arguments: str, direct: bool = False) -> Process:
        """Any toolkit command. It goes through the links unless it is `direct`."""
        return self._start(arguments, direct=direct)

    def run(self, *arguments: str, direct: bool = False, expect: int | None = 0) -> Process:
        """The same, run to its end."""
        process = self.start(*arguments, direct=direct)
        self.expect_exit(process, expect)
        return process

    def run_until(self, cues: Sequence[str], *arguments: str) -> Process:
        """The same, paused at the last cue. Each is the name of an event, or the start of a request."""
        for cue in cues:
            if not is_request(cue) and cue not in get_args(Event):
                raise ConfigError(f"There is no event {cue!r}. {did_you_mean(cue, get_args(Event))}")
        process = self._start(arguments, cues=cues)
        self.allow_for_startup(lambda: process.is_paused or process.exit_code is not None)
        place = ", then ".join(map(repr, cues))
        self.check(f"the {process.name} gets as far as {place}", process.is_paused, process.last_words)
        self.history.record("bite", f"the {process.name} was paused there")
        return process

    @contextmanager
    def random_writes(self) -> Iterator[None]:
        """Inserts, updates, moves and deletes in every table of the trees, for as long as the block lasts."""
        self.history.record("write", "start random writes")
        earlier = self.workload.random_writes
        with (
            Repeating(self.workload.write_at_random, _RANDOM_WRITE_INTERVAL) as writes,
            self.during_waits(writes.raise_if_failed),
        ):
            yield
        self.history.record(
            "write", f"stop after {counted(self.workload.random_writes - earlier, 'random write')}"
        )

    def let_writes_pass(self, count: int) -> None:
        """Inside `random_writes`, in place of a sleep."""
        target = self.workload.random_writes + count
        self.comes_true(lambda: self.workload.random_writes >= target)

    def stall_on_edit(self, documents: int | Iterable[str]) -> Trap:
        """Make an edit, and return once the worker has read it and has not yet sent it."""
        with self.workload.transaction():
            trap = self.traps.stall(self.workload.edit(documents))
        self.wait_until_sprung(trap)
        return trap

    def delete_index(self, entity: str) -> None:
        with self.monitor.starting_over():
            self.engine.delete_index(entity)

    def init_and_backfill(self) -> None:
        self.history.record("repair", "toolkit init, then toolkit backfill")
        provisioning.init(self.config.direct)
        provisioning.backfill(self.config.direct)

    def wait_until_working(self) -> None:
        """An edit gets through. The wait allows for a worker that is still starting."""
        if self.workload.entities:
            self.workload.edit()
        else:
            self.outbox.add(self.workload.entity, [])
        row_id = self.outbox.last_id()
        is_working = self.allow_for_startup(lambda: not self.outbox.row(row_id).is_open)
        self.check("the worker takes a new row", is_working, str(self.outbox.row(row_id)))

    def wait_until_sprung(self, trap: Trap) -> None:
        self.wait_for_fault("the worker's transform met the trap", lambda: trap.has_sprung)

    def wait_until_claimed(self) -> None:
        self.wait_for_fault("the worker claimed rows", lambda: any(row.claims for row in self.outbox.rows()))

    def wait_until_tried(self, edit: Edit) -> None:
        self.wait_for_fault(
            "the worker tried the change during the fault",
            lambda: any(row.was_tried for row in self.outbox.rows(edit)),
        )

    def outlast_retry_schedule(self) -> None:
        """Keep the latest fault on until a row that spent its attempts on it would have been parked."""
        fault = self.history.last("fault")
        seconds = sum(self.config.direct.poller.retry_delays) + 1
        self.comes_true(lambda: self.history.now() > (fault.at if fault else 0) + seconds, seconds + 1)

    def expect_arrival(self, edit: Edit, promise: str) -> None:
        self.wait_until(promise, lambda: self.engine.has(edit), lambda: summary(self.outbox.rows(edit)))
        self.monitor.look()

    def expect_waiting(self, edit: Edit) -> None:
        rows = self.outbox.rows(edit)
        done = [row for row in rows if row.status == "done"]
        self.expect_none("no row is done before the engine has confirmed it", done)
        charged = [row for row in rows if row.attempts_spent or row.is_parked]
        self.expect_none("a row that only has to wait spends no attempt", charged)

    def expect_exit(self, process: Process, code: int | None) -> None:
        """With None, any code will do."""
        if not self.allow_for_startup(lambda: process.exit_code is not None):
            self.check(f"the {process.name} ends", False, process.last_words)
        if code is not None:
            outcome = f"it exited {process.exit_code}. {process.last_words}"
            self.check(f"the {process.name} exits {code}", process.exit_code == code, outcome)

    def expect_status(self, *, healthy: bool, because: str | None = None) -> None:
        """`because` is a kind of problem. `status` goes around the links, so as not to meet the fault itself."""
        if self.options.worker:
            self.step("`toolkit status` is not checked, as it reports on `toolkit poll` alone")
            return
        runs: list[Process] = []

        def has_verdict() -> bool:
            runs.append(self.run("status", "--json", "--max-lag", "1s", direct=True, expect=None))
            if runs[-1].exit_code != int(not healthy) or '"healthy"' not in runs[-1].output:
                return False
            return because in (
                None,
                *(problem["kind"] for problem in json.loads(runs[-1].output)["problems"]),
            )

        promise = "`toolkit status` recovers by itself" if healthy else "`toolkit status` fails"
        self.wait_until(f"{promise}: {because}" if because else promise, has_verdict, lambda: runs[-1].log)

    def expect_mended(self) -> None:
        """After changes that no signal covers. The audit stays on from here, and would hide a later loss."""
        if self.options.worker:
            self.run("reconcile", "--repair", direct=True)
            return
        self.history.record("repair", "turn the audit on")
        self.config.change({"poller": {"audit_share": PollerConfig().audit_share}})
        # The audit runs at a low priority, so asking `status` without a break would hold it up.
        self.comes_true(
            lambda: self.run("status", direct=True, expect=None).exit_code == 0,
            self.patience + _STARTUP_SECONDS,
            every=3,
        )
        self.expect_status(healthy=True)

    def expect_converged(self, *, dead_letters: int = 0, attempts_spent: int | None = 0) -> None:
        """The queue drains and every index equals the database. Counts are since the last convergence."""
        stuck = self.wait_for_drain()
        self.monitor.look()
        rows = self.outbox.rows()
        parked = [row for row in rows if row.is_parked]
        charged = [row for row in rows if row.attempts_spent]
        findings = {
            "the queue drains": summary(stuck),
            f"there {'is' if dead_letters == 1 else 'are'} {counted(dead_letters, 'dead letter')}": _miscount(
                len(parked), dead_letters, parked
            ),
            "every index equals the database": self._compare_indexes(),
            "no document goes back to an older state": summary(list(self.monitor.regressions.found.values())),
        }
        if attempts_spent is not None:
            spent = sum(row.attempts_spent for row in charged)
            findings[f"the rows spend {counted(attempts_spent, 'attempt')}"] = _miscount(
                spent, attempts_spent, charged
            )
        kept = [self.history.record_check(promise, not wrong, wrong) for promise, wrong in findings.items()]
        if not all(kept):
            raise Failed
        self.outbox.start_afresh()

    def expect_drained(self, up_to: int = EVERY_ROW) -> None:
        """Every row, or every one up to an id, is done or parked."""
        self.expect_none("the queue drains", self.wait_for_drain(up_to))

    def _start(self, arguments: Sequence[str], *, direct: bool = False, cues: Sequence[str] = ()) -> Process:
        process = self.commands.process(
            arguments[0], [*LISTENING_TOOLKIT, *arguments], direct=direct, cues=cues
        )
        self.step(f"toolkit {' '.join(arguments)}")
        process.start()
        return process

    def allow_for_startup(self, condition: Condition) -> bool:
        return self.comes_true(condition, self.patience + _STARTUP_SECONDS)

    def wait_for_drain(self, up_to: int = EVERY_ROW) -> list[Row]:
        """The rows that are left. Patience runs out only while the backlog gets no lower."""
        backlogs = [self.outbox.backlog(up_to)]

        def has_fallen() -> bool:
            backlogs.append(self.outbox.backlog(up_to))
            return backlogs[-1] < min(backlogs[:-1])

        while backlogs[-1]:
            if not self.comes_true(has_fallen):
                return [row for row in self.outbox.rows() if row.is_open and row.id <= up_to]
        return []

    def _compare_indexes(self) -> str:
        found: list[Difference] = []
        for entity in self.config.declared.entity:
            try:
                expected = expected_documents(self.config.declared, entity, self.connection)
            except Exception as error:
                return (
                    f"the {entity} documents cannot be built from what the tables now hold: {describe(error)}"
                )
            self.compared[entity] = expected
            found += differences(entity, expected, self.engine.documents(entity))
        self.history.differences += found
        return summary(found)

    def _expect_alive(self, worker: Process) -> None:
        def alarm() -> None:
            if worker.exit_code is not None and not worker.may_exit:
                self.check(
                    f"the {worker.name} keeps running",
                    False,
                    f"it exited {worker.exit_code}. {worker.last_words}",
                )

        self.alarms.append(alarm)


def _miscount(found: int, wanted: int, rows: Sequence[object]) -> str:
    return "" if found == wanted else f"found {found:,}. {summary(rows)}".strip()
