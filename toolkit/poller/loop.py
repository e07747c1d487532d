"""The poller: hold the lock, and run cycles until told to stop."""

import logging
import os
import socket
import time
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from toolkit.deployment import Deployment
from toolkit.errors import ConfigError, LockHeld, Outage, ToolkitError
from toolkit.events import announce
from toolkit.outbox.heartbeat import PollerReport, write_heartbeat
from toolkit.outbox.marks import leave_mark
from toolkit.outbox.migrations import require_format
from toolkit.outbox.rows import DIRECT, OutboxRow
from toolkit.poller.audit import AuditProcess
from toolkit.poller.crew import Job
from toolkit.poller.cycle import Group, Tally
from toolkit.poller.entities import EntityWatch
from toolkit.poller.health import DATABASE, Health
from toolkit.poller.housekeeping import housekeeping
from toolkit.poller.leadership import Leadership
from toolkit.poller.reloading import RestartNeeded
from toolkit.poller.stopping import Interrupted, StopRequest
from toolkit.poller.sweeping import Sweeper, sweeping

log = logging.getLogger(__name__)

_SHORTEST_IDLE_WAIT = 0.004
_HEARTBEAT_SECONDS = 2
_UPKEEP_SECONDS = 1
_SCHEMA_REFRESH_SECONDS = 60


@dataclass(frozen=True)
class PollOptions:
    batch: int | None = None
    max_cycles: int | None = None
    drain: bool = False
    standby: bool = False
    is_restart: bool = False
    """This process has replaced a poller that was working, and so waits where a new one would exit."""
    log_format: str = "text"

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
        self._has_led = options.is_restart
        self._was_displaced = self._has_announced = False
        self._reported: PollerReport | None = None
        self._watchdog = _Every(self._config.stuck_after / 10)
        self._heartbeat = _Every(_HEARTBEAT_SECONDS)
        self._upkeep = _Every(_UPKEEP_SECONDS)
        self._audit = AuditProcess(options.log_format)
        self._schema_refresh = _Every(_SCHEMA_REFRESH_SECONDS)
        self.health = Health(self._config.max_backoff)
        self._entities = EntityWatch(deployment, self.health, is_bounded=options.is_bounded)
        self.tally = Tally()
        self.is_leader = False
        self.active_at = self._edited_at = time.monotonic()

    def run(self) -> None:
        """Raises RestartNeeded, with no row in hand, if only a new process can take up an edited config."""
        with suppress(Interrupted), self._stop.listening():
            try:
                while not self._stop.is_made and not self._lead():
                    self._stop.sleep(self.health.seconds_until_due(DATABASE))
                    self._entities.take_up_edits(None)
            except Interrupted:
                self._let_go()
        if self._options.is_bounded and not self._stop.is_made:
            for error in self.health.errors.values():
                if isinstance(error, Outage):
                    raise error

    @property
    def ended_with_problems(self) -> bool:
        """A bounded run left work undone. A poller that is told to stop has done nothing wrong."""
        left_undone = self.health.errors or self.tally.rows_retrying or self.tally.rows_parked
        return bool(left_undone) and not self._stop.is_made

    def _lead(self) -> bool:
        """One spell with the lock. True if the run is over."""
        try:
            with self._take_lock() as leadership, ExitStack() as chores:
                self._entities.check_all(leadership, at_start_up=not self._has_led)
                self._has_led = self.is_leader = True
                if not self._options.is_bounded:
                    chores.enter_context(housekeeping(self._deployment.database, self._config.retention))
                    chores.enter_context(sweeping(self._deployment))
                    chores.enter_context(closing(self._audit))
                else:
                    self._keep_house_once(leadership)
                try:
                    self._run_cycles(leadership)
                except RestartNeeded:
                    # Or the next process would count the rows in hand as having been there at a crash.
                    leadership.settler.recover_stuck(None)
                    raise
            return True
        except LockHeld:
            if not (self._options.standby or self._has_led):
                raise
            if not self._was_displaced:
                log.info("Another poller holds the lock. Standing by.")
                announce("poller.standing-by")
            self._was_displaced = True
        except ToolkitError as error:
            if self._options.is_bounded or isinstance(error, ConfigError):
                raise
            self.health.failed(DATABASE, error)
        self.is_leader, self.active_at = False, time.monotonic()
        return False

    def _keep_house_once(self, leadership: Leadership) -> None:
        """A bounded run has no threads for it, but must queue what is due, and leave marks to date rows by."""
        Sweeper(self._deployment).sweep(leadership.reader())
        with suppress(ToolkitError):
            leave_mark(leadership.lock.session)

    def _take_lock(self) -> Leadership:
        # Rows that this very process had to leave behind when its connection broke say nothing of a crash.
        after_crash = self._was_displaced or not self._has_led
        batch = self._options.batch or self._config.batch
        leadership = Leadership(
            self._deployment, batch, after_crash=after_crash, keeps_waiting=self._stands_by
        )
        if (after_crash or not self._has_announced) and not self._options.is_bounded:
            self._has_announced = True
            log.info("Polling %s for %s.", self._deployment.database.name, ", ".join(self._entities.names))
            announce("poller.started")
        self._was_displaced = False
        return leadership

    def _stands_by(self) -> bool:
        """Asked each time the lock is refused. Waiting on one connection is far cheaper than making new ones."""
        self.health.forget(DATABASE)
        self.active_at = time.monotonic()
        return self._was_displaced and not self._stop.is_made

    def _let_go(self) -> None:
        """Return a batch that was broken off. The old connection may be unusable, so this takes a new one."""
        if self._has_led and not self._was_displaced:
            with suppress(ToolkitError):
                self._take_lock().close()

    def _run_cycles(self, leadership: Leadership) -> None:
        crew = leadership.crew
        self._edited_at = time.monotonic()
        while not self._stop.is_made:
            was_busy = bool(crew.jobs)
            has_claimed = self._cycle(leadership)
            if self._options.max_cycles:
                self._finish_jobs(leadership)
            if self.tally.cycles == self._options.max_cycles:
                return
            if self._options.drain and not (has_claimed or was_busy):
                return
            # Edits come in bursts, so the wait grows with the length of the silence.
            wait = max((time.monotonic() - self._edited_at) / 10, _SHORTEST_IDLE_WAIT)
            wait = min(wait, self._config.max_idle_wait)
            if crew.jobs:
                is_everyone_busy = crew.jobs.keys() >= self._deployment.config.entity.keys()
                self._collect(leadership, self._config.max_idle_wait if is_everyone_busy else wait)
            elif not has_claimed:
                self._stop.sleep(wait)
        self._finish_jobs(leadership)

    def _cycle(self, leadership: Leadership) -> bool:
        """Claim rows for the entity types that have no job, and give them out. False if there were none."""
        crew, canonical_name = leadership.crew, self._deployment.registry.canonical_name
        leadership.lock.confirm()
        if self._watchdog.is_due() and not self._options.drain:
            leadership.recover_stuck(self._config.stuck_after)

        def is_wanted(entity_type: str) -> bool:
            return canonical_name(entity_type) not in crew.jobs and self._entities.is_wanted(entity_type)

        due = [name for name in self.health.errors if name != DATABASE and is_wanted(name)]
        groups: dict[str, list[OutboxRow]] = defaultdict(list)
        for row in leadership.claimer.claim(is_wanted):
            groups[canonical_name(row.entity_type)].append(row)
            if row.event_type == DIRECT or row.is_lazy:
                self._edited_at = time.monotonic()
        if groups or not crew.jobs:
            self.tally.cycles += 1
        for name, rows in groups.items():
            group = Group(name, rows, self._deployment, leadership.settler, self.tally)
            crew.give(Job(name, group.process, [row.id for row in rows], group.made_headway))
        if not self._options.is_bounded:
            self._keep_up(leadership, due)
        self._report(leadership)
        self.health.recovered(DATABASE)
        # A job that hangs counts as silence, though the other entity types go on.
        self.active_at = crew.busy_since
        return bool(groups)

    def _keep_up(self, leadership: Leadership, due: list[str]) -> None:
        if self._upkeep.is_due():
            require_format(leadership.lock.session)
            # Any outage of the second connection shows on the next row.
            with suppress(Outage):
                edited = self._entities.take_up_edits(leadership.reader())
                if edited:
                    leadership.recover_stuck(None)
                    due = [*due, *edited]
            self._audit.keep_running(self._deployment.config)
        if self._schema_refresh.is_due():
            # An entity that is in trouble is looked at when its own turn comes.
            due = [*due, *(name for name in self._entities.names if name not in self.health.errors)]
        for name in due:
            self._entities.look_again(leadership, name)

    def _finish_jobs(self, leadership: Leadership) -> None:
        while leadership.crew.jobs:
            self._collect(leadership, self._config.max_idle_wait)
        self._report(leadership)

    def _collect(self, leadership: Leadership, wait: float) -> None:
        for job in leadership.crew.collect(wait):
            if job.error is None:
                self.health.recovered(job.entity_type)
            elif isinstance(job.error, Outage | ConfigError) and leadership.lock.session.is_open:
                self._entities.note_failure(
                    leadership, job.entity_type, job.error, made_headway=job.made_headway()
                )
            else:
                raise job.error

    def _report(self, leadership: Leadership) -> None:
        problems = self.health.problems
        problems.pop(DATABASE, None)
        report = PollerReport(
            socket.gethostname(),
            os.getpid(),
            dict(self._entities.definitions),
            problems,
            self._options.is_bounded,
        )
        if self._heartbeat.is_due() or report != self._reported:
            write_heartbeat(leadership.lock.session, report)
            self._reported = report
