"""One spell of working on the outbox: the locks, the connections, and everything that writes the outbox.

Every poller holds a lock of its own, whose number stamps its claims. One of them also holds the leader's lock.
A plain poller must be that one, and must be alone.
"""

import logging
import time
from collections.abc import Callable, Container
from typing import Self

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import LockHeld
from toolkit.outbox.heartbeat import PollerReport, Pollers, forget_pollers, read_pollers, write_heartbeat
from toolkit.outbox.lock import NamedLock, is_taken, member_lock_name, new_id, poller_lock_name
from toolkit.outbox.queue.settle import Settler
from toolkit.poller.claiming import Claimer
from toolkit.poller.crew import Crew
from toolkit.poller.idling import Idler
from toolkit.poller.peers import Peers

log = logging.getLogger(__name__)

# Long enough for the server to notice that a predecessor has just been killed.
_LOCK_WAIT_SECONDS = 1
_SHORTEST_REPLY_WAIT = 10


class Membership:
    def __init__(
        self,
        deployment: Deployment,
        batch: int,
        report: PollerReport,
        *,
        earlier_ids: Container[int] = (),
        keeps_waiting: Callable[[], bool] = lambda: False,
    ) -> None:
        """Joins, and returns to the queue what nobody is working on. `earlier_ids` are this process's own."""
        self._config, self._database = deployment.config.poller, deployment.database
        self._earlier_ids = earlier_ids
        self._reader: Session | None = None
        self.id = new_id()
        self.is_leader = False
        self.peers = Peers()
        self.crew = Crew(self._database)
        timeout = self._config.lock_timeout
        # Once the server has dropped a silent connection, there is no reply left to wait for.
        self.session = deployment.connect(
            min(deployment.config.database.timeout, max(timeout, _SHORTEST_REPLY_WAIT))
        )
        self.lock = NamedLock(self.session, member_lock_name(self.session, self.id), timeout)
        self.idler = Idler(self.session)
        self._leaders_lock = poller_lock_name(self.session, self._config)
        try:
            self.session.relax_durability()
            self.lock.acquire(wait=0)
            self._join(report, keeps_waiting)
            self.claimer = Claimer(self.session, self.id, batch, self._config.cascade_ids)
            self.settler = Settler(self.session, self.id)
            self.settler.recover_stuck(None)
            self.take_back(is_alone=not report.is_shared)
        except BaseException:
            self.close()
            raise
        if not self.claimer.lanes.is_indexed:
            log.warning("The outbox lacks the index that keeps claims fast. Run `toolkit init`.")

    def reader(self) -> Session:
        """The poller's own connection for tables' definitions. It holds no lock, so it can be replaced."""
        if self._reader and not self._reader.is_open:
            self._reader.close()
            self._reader = None
        self._reader = self._reader or self._database.connect(table_wait=1)
        return self._reader

    def recover_stuck(self, older_than: float | None) -> None:
        """The watchdog. It leaves alone the rows that a job has in hand."""
        in_hand = {row_id for job in self.crew.jobs for row_id in job.row_ids}
        self.settler.recover_stuck(older_than, in_hand=in_hand)

    def take_back(self, *, is_alone: bool = False) -> None:
        """Return the rows of pollers that have gone. A number is never used twice, so none of them can come back."""
        taken = 0
        for owner in self.settler.other_owners():
            is_this_process = owner in self._earlier_ids
            if (
                is_alone
                or is_this_process
                or not is_taken(self.session, member_lock_name(self.session, owner))
            ):
                taken += self.settler.take_back(owner, has_crashed=not is_this_process)
        if taken:
            log.warning("Took back %d rows that were left in `processing`.", taken)

    def meet_peers(self, own: PollerReport) -> None:
        """For a shared poller: see who else is there, and take or give up the lead."""
        pollers = self._pollers()
        self.peers = Peers([each.report for each in pollers.running if each.poller_id != self.id])
        is_outranked = self.peers.outrank(own)
        if self.is_leader and is_outranked:
            self.session.release_lock(self._leaders_lock)
            self.is_leader = False
        elif not (pollers.is_lock_taken or is_outranked):
            self.is_leader = self.session.take_lock(self._leaders_lock)

    def close(self) -> None:
        self.crew.close()
        if self._reader:
            self._reader.close()
        self.lock.close()

    def _join(self, report: PollerReport, keeps_waiting: Callable[[], bool]) -> None:
        """Each kind shows itself before it looks for the other, so two that start together cannot miss each other."""
        while not (self._join_others(report) if report.is_shared else self._join_alone()):
            if not keeps_waiting():
                raise LockHeld(self._refusal(report))
        write_heartbeat(self.session, self.id, report)
        forget_pollers(
            self.session, [each.poller_id for each in self._pollers().heartbeats if not each.is_running]
        )

    def _join_alone(self) -> bool:
        if not _soon(lambda: not _has_shared_poller(self._pollers())):
            return False
        self.is_leader = self.session.take_lock(self._leaders_lock, _LOCK_WAIT_SECONDS)
        if self.is_leader and _has_shared_poller(self._pollers()):
            self.session.release_lock(self._leaders_lock)
            self.is_leader = False
        return self.is_leader

    def _join_others(self, report: PollerReport) -> bool:
        if not _soon(lambda: not _has_plain_poller(self._pollers())):
            return False
        write_heartbeat(self.session, self.id, report)
        if _soon(lambda: not _has_plain_poller(self._pollers())):
            return True
        forget_pollers(self.session, [self.id])
        return False

    def _refusal(self, report: PollerReport) -> str:
        if not report.is_shared and _has_shared_poller(self._pollers()):
            return "Shared pollers are working on this outbox. Join them with `--shared`, or stop them."
        kind = ", and is not shared" if report.is_shared else ""
        return f"Another poller holds the lock {self._leaders_lock}{kind}. Stop it, or wait with `--standby`."

    def _pollers(self) -> Pollers:
        return read_pollers(self.session, self._config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _has_shared_poller(pollers: Pollers) -> bool:
    return any(each.report.is_shared for each in pollers.running)


def _has_plain_poller(pollers: Pollers) -> bool:
    return pollers.is_lock_taken and not any(
        each.is_leader and each.report.is_shared for each in pollers.running
    )


def _soon(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_LOCK_WAIT_SECONDS / 4)
    return True
