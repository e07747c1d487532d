"""The poller: join, and run cycles until told to stop."""

import logging
import os
import socket
import time
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass

from toolkit.deployment import Deployment
from toolkit.errors import ConfigError, LockHeld, Outage, ToolkitError
from toolkit.events import announce
from toolkit.outbox.heartbeat import PollerReport, write_heartbeat
from toolkit.outbox.migrations import require_format
from toolkit.outbox.queue.lanes import Lane
from toolkit.outbox.reports.backlog import read_lags
from toolkit.outbox.rows import DIRECT, OutboxRow
from toolkit.outbox.verification import raise_doubt
from toolkit.poller.activity import Activity
from toolkit.poller.chores import Chores
from toolkit.poller.cycle import Group
from toolkit.poller.entities import EntityWatch
from toolkit.poller.health import DATABASE, Health
from toolkit.poller.idling import LONGEST_BETWEEN_CYCLES
from toolkit.poller.membership import Membership
from toolkit.poller.reloading import RestartNeeded
from toolkit.poller.stopping import Interrupted, StopRequest

log = logging.getLogger(__name__)

_SHORTEST_IDLE_WAIT = 0.002
_SHORTEST_BUSY_WAIT = 0.005
_SILENCE_PER_WAIT = 40
_HEARTBEAT_SECONDS = 2
_UPKEEP_SECONDS = 1
_SCHEMA_REFRESH_SECONDS = 60
_CHART_SECONDS = 5
_LOG_SECONDS = 60


@dataclass(frozen=True)
class PollOptions:
    batch: int | None = None
    max_cycles: int | None = None
    drain: bool = False
    standby: bool = False
    is_restart: bool = False
    """This process has replaced a poller that was working, and so waits where a new one would exit."""
    log_format: str = "text"
    is_shared: bool = False

    @property
    def is_bounded(self) -> bool:
        """Such a run reports an outage instead of waiting it out."""
        return self.drain or self.max_cycles is not None


class _Every:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = time.monotonic()

    def is_due(self) -> bool:
        now = time.monotonic()
        if now - self._last < self._seconds:
            return False
        self._last = now
        return True


class Poller:
    def __init__(self, deployment: Deployment, options: PollOptions) -> None:
        self._deployment = deployment
        self._config = deployment.config.poller
        self._options = options
        self._stop = StopRequest()
        self._has_worked = options.is_restart
        self._was_displaced = self._has_announced = False
        self._reported: PollerReport | None = None
        self._watchdog = _Every(self._config.stuck_after / 10)
        self._heartbeat = _Every(_HEARTBEAT_SECONDS)
        self._upkeep = _Every(_UPKEEP_SECONDS)
        self._meeting = _Every(_UPKEEP_SECONDS)
        self._chores = Chores(deployment, options.log_format)
        self._own_ids: set[int] = set()
        self._written_elsewhere: dict[str, str] = {}
        self._schema_refresh = _Every(_SCHEMA_REFRESH_SECONDS)
        self.health = Health(self._config.max_backoff)
        self._entities = EntityWatch(deployment, self.health, is_bounded=options.is_bounded)
        self._activity = Activity()
        self._charting = _Every(_CHART_SECONDS)
        self._logging = _Every(_LOG_SECONDS)
        self.tally = self._activity.tally
        self.active_at = self._edited_at = time.monotonic()

    def run(self) -> None:
        """Raises RestartNeeded, with no row in hand, if only a new process can take up an edited config."""
        with suppress(Interrupted), self._stop.listening():
            try:
                while not self._stop.is_made and not self._work():
                    self._stop.sleep(self.health.seconds_until_due(DATABASE))
                    self._entities.take_up_edits(None)
            except Interrupted:
                self._let_go()
        if self._options.is_bounded and not self._stop.is_made:
            for error in self.health.errors.values():
                if isinstance(error, Outage):
                    raise error

    @property
    def is_leader(self) -> bool:
        return self._chores.are_running

    @property
    def ended_with_problems(self) -> bool:
        """A bounded run left work undone. A poller that is told to stop has done nothing wrong."""
        left_undone = self.health.errors or self.tally.rows_retrying or self.tally.rows_parked
        return bool(left_undone) and not self._stop.is_made

    def _work(self) -> bool:
        """One spell of membership. True if the run is over."""
        try:
            with self._join() as membership, closing(self._chores):
                self._entities.check_all(membership, at_start_up=not self._has_worked)
                self._has_worked = True
                if self._options.is_shared:
                    self._meet_peers(membership)
                if self._options.is_bounded and membership.is_leader:
                    self._chores.do_once(membership)
                elif membership.is_leader:
                    self._chores.start()
                # The lag now shows how long changes have waited while no poller was there to record it.
                self._chart(membership)
                try:
                    self._run_cycles(membership)
                    self._activity.record(membership.session, {})
                except RestartNeeded:
                    # Or the next process would count the rows in hand as having been there at a crash.
                    membership.settler.recover_stuck(None)
                    raise
            return True
        except LockHeld:
            if not (self._options.standby or self._has_worked):
                raise
            if not self._was_displaced:
                log.info("Another poller holds the lock. Standing by.")
                announce("poller.standing-by")
            self._was_displaced = True
        except ToolkitError as error:
            if self._options.is_bounded or isinstance(error, ConfigError):
                raise
            self.health.failed(DATABASE, error)
        self.active_at = time.monotonic()
        return False

    def _join(self) -> Membership:
        membership = Membership(
            self._deployment,
            self._options.batch or self._config.batch,
            self._own_report(),
            earlier_ids=self._own_ids,
            keeps_waiting=self._stands_by,
        )
        self._own_ids.add(membership.id)
        if (self._was_displaced or not self._has_announced) and not self._options.is_bounded:
            self._has_announced = True
            log.info("Polling %s for %s.", self._deployment.database.name, ", ".join(self._entities.names))
            announce("poller.started")
        self._was_displaced, self._reported = False, None
        return membership

    def _meet_peers(self, membership: Membership) -> None:
        own = self._own_report()
        membership.meet_peers(own)
        membership.take_back()
        if not membership.is_leader:
            self._chores.close()
        elif not self._options.is_bounded:
            self._chores.start()
        # Once more after that poller has gone, so that a verification begins after its last write.
        elsewhere = membership.peers.write_elsewhere(own)
        for name, index in (self._written_elsewhere | elsewhere).items():
            reason = f"One poller writes it to {index} and another to {own.indexes.get(name)}, or did until lately."
            raise_doubt(membership.session, name, reason, is_urgent=True)
        self._written_elsewhere = elsewhere

    def _stands_by(self) -> bool:
        """Asked each time the lock is refused. Waiting on one connection is far cheaper than making new ones."""
        self.health.forget(DATABASE)
        self.active_at = time.monotonic()
        return self._was_displaced and not self._stop.is_made

    def _let_go(self) -> None:
        """Return a batch that was broken off. The old connection may be unusable, so this takes a new one."""
        if self._has_worked and not self._was_displaced:
            with suppress(ToolkitError):
                self._join().close()

    def _run_cycles(self, membership: Membership) -> None:
        crew = membership.crew
        self._edited_at = time.monotonic()
        while not self._stop.is_made:
            was_busy = bool(crew.jobs)
            has_claimed = self._cycle(membership)
            if self._options.max_cycles:
                self._finish_jobs(membership)
            if self.tally.cycles == self._options.max_cycles:
                return
            if self._options.drain and not (has_claimed or was_busy):
                return
            # Edits come in bursts, so the wait grows with the length of the silence.
            silence = time.monotonic() - self._edited_at
            wait = min(max(silence / _SILENCE_PER_WAIT, _SHORTEST_IDLE_WAIT), self._config.max_idle_wait)
            if crew.jobs:
                is_everyone_busy = not any(map(crew.has_room, self._entities.names))
                self._collect(
                    membership, LONGEST_BETWEEN_CYCLES if is_everyone_busy else max(wait, _SHORTEST_BUSY_WAIT)
                )
            elif not has_claimed:
                # A bounded run counts its cycles, and an entity in trouble is due again by the clock.
                is_on_a_timer = self._options.is_bounded or self.health.errors
                with self._stop.at_once():
                    membership.idler.wait_for_rows(
                        wait, wait if is_on_a_timer else max(wait, LONGEST_BETWEEN_CYCLES)
                    )
        self._finish_jobs(membership)

    def _cycle(self, membership: Membership) -> bool:
        """Claim rows for the entity types that have room for a job, and give them out. False if there were none."""
        crew, canonical_name = membership.crew, self._deployment.registry.canonical_name
        membership.lock.confirm()
        if self._watchdog.is_due() and not self._options.drain:
            membership.recover_stuck(self._config.stuck_after)
        if self._meeting.is_due():
            self._entities.read_pauses(membership.session)
            if self._options.is_shared:
                self._meet_peers(membership)
        if self._charting.is_due():
            self._chart(membership)
        if self._logging.is_due():
            self._activity.log_latest()

        def is_wanted(lane: Lane) -> bool:
            name = canonical_name(lane.entity_type)
            return (
                crew.has_room(name, for_cascades=lane.event_type != DIRECT)
                and self._entities.is_wanted(name)
                and not self._entities.is_left_to_peers(membership, name)
            )

        troubled = self.health.errors.keys() - {DATABASE}
        due = [name for name in troubled if crew.is_free(name) and self._entities.is_wanted(name)]
        groups: dict[str, list[OutboxRow]] = defaultdict(list)
        for row in membership.claimer.claim(is_wanted):
            groups[canonical_name(row.entity_type)].append(row)
            if row.event_type == DIRECT or row.is_lazy:
                self._edited_at = time.monotonic()
        if groups or not crew.jobs:
            self.tally.cycles += 1
        for name, rows in groups.items():
            group = Group(name, rows, self._deployment, membership.settler, self._activity)
            # One job is enough to test a trouble, and a row that may kill the process should take no other with it.
            crew.give(group.as_job(is_alone=name in troubled or membership.claimer.has_met_suspects))
        if not self._options.is_bounded:
            self._keep_up(membership, due)
        self._report(membership)
        self.health.recovered(DATABASE)
        # A job that hangs counts as silence, though the other entity types go on.
        self.active_at = crew.busy_since
        return bool(groups)

    def _keep_up(self, membership: Membership, due: list[str]) -> None:
        if self._upkeep.is_due():
            require_format(membership.session)
            # Any outage of the second connection shows on the next row.
            with suppress(Outage):
                edited = self._entities.take_up_edits(membership.reader())
                if edited:
                    membership.recover_stuck(None)
                    due = [*due, *edited]
            self._chores.keep_auditing()
        if self._schema_refresh.is_due():
            # An entity that is in trouble is looked at when its own turn comes.
            due = [*due, *(name for name in self._entities.names if name not in self.health.errors)]
        for name in due:
            self._entities.look_again(membership, name)

    def _chart(self, membership: Membership) -> None:
        session, canonical_name = membership.session, self._deployment.registry.canonical_name
        lags = read_lags(session, membership.claimer.lanes, canonical_name) if membership.is_leader else {}
        self._activity.record(session, lags)

    def _finish_jobs(self, membership: Membership) -> None:
        while membership.crew.jobs:
            self._collect(membership, LONGEST_BETWEEN_CYCLES)
        self._report(membership)

    def _collect(self, membership: Membership, wait: float) -> None:
        for job in membership.crew.collect(wait):
            if job.error is None:
                self.health.recovered(job.entity_type)
            elif isinstance(job.error, Outage | ConfigError) and membership.session.is_open:
                self._entities.note_failure(
                    membership, job.entity_type, job.error, made_headway=job.made_headway()
                )
            else:
                raise job.error

    def _own_report(self) -> PollerReport:
        problems = self.health.problems
        problems.pop(DATABASE, None)
        return PollerReport(
            socket.gethostname(),
            os.getpid(),
            dict(self._entities.definitions),
            problems,
            self._options.is_bounded,
            self._options.is_shared,
            {name: declared.index for name, declared in self._deployment.config.entity.items()},
        )

    def _report(self, membership: Membership) -> None:
        report = self._own_report()
        if self._heartbeat.is_due() or report != self._reported:
            write_heartbeat(membership.session, membership.id, report)
            self._reported = report
