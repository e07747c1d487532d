"""One spell of holding the poller's lock: the connections, and everything that writes the outbox."""

import logging
import math
from collections.abc import Callable
from typing import Self

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import LockHeld
from toolkit.outbox.lock import NamedLock, poller_lock_name
from toolkit.outbox.queue.settle import Settler
from toolkit.poller.claiming import Claimer
from toolkit.poller.crew import Crew

log = logging.getLogger(__name__)

# Long enough for the server to notice that a predecessor has just been killed.
_LOCK_WAIT_SECONDS = 1
_SHORTEST_REPLY_WAIT = 10


class Leadership:
    def __init__(
        self,
        deployment: Deployment,
        batch: int,
        *,
        after_crash: bool,
        keeps_waiting: Callable[[], bool] = lambda: False,
    ) -> None:
        """Takes the lock and returns every `processing` row to the queue: nobody else can be working on it."""
        config, self._database = deployment.config.poller, deployment.database
        self._reader: Session | None = None
        self.crew = Crew(self._database)
        # Once the server has dropped a silent connection, there is no reply left to wait for.
        reply_wait = min(deployment.config.database.timeout, max(config.lock_timeout, _SHORTEST_REPLY_WAIT))
        locking = deployment.connect(reply_wait)
        self.lock = NamedLock(locking, poller_lock_name(locking, config), config.lock_timeout)
        try:
            # A link can also fall silent in the middle of a request or a reply, where wait_timeout does not apply.
            seconds = math.ceil(config.lock_timeout)
            self.lock.session.execute(f"SET net_read_timeout = {seconds}, net_write_timeout = {seconds}")
            while not self.lock.acquire(_LOCK_WAIT_SECONDS):
                if not keeps_waiting():
                    raise LockHeld(
                        f"Another poller holds the lock {self.lock.name}. Stop it, or wait with `--standby`."
                    )
            self.claimer = Claimer(self.lock.session, batch, config.cascade_ids)
            self.settler = Settler(self.lock.session)
            recovered = self.settler.recover_stuck(None, after_crash=after_crash)
            if recovered:
                log.warning("Took back %d rows that were left in `processing`.", recovered)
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
        in_hand = {row_id for job in self.crew.jobs.values() for row_id in job.row_ids}
        self.settler.recover_stuck(older_than, in_hand=in_hand)

    def close(self) -> None:
        self.crew.close()
        if self._reader:
            self._reader.close()
        self.lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
