"""When the audit works, and on which entity."""

import logging
import math
import time
from collections.abc import Callable

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import ConfigError, Outage, ToolkitError
from toolkit.operations.audit.entity import EntityAudit
from toolkit.outbox.queue.lanes import is_edit_waiting

log = logging.getLogger(__name__)

_LOOK_SECONDS = 3
_LONGEST_BETWEEN_LOOKS = 10
_SHORTEST_ROUND_SECONDS = 5
_LONGEST_YIELD_SECONDS = 1
# Unused share is saved up to this much work, so that a small index is covered in one go.
_MOST_SAVED_SECONDS = 1
_YIELD_STEP_SECONDS = 0.02


def rest_after(seconds_worked: float, share: float) -> float:
    return seconds_worked * (1 / share - 1)


class Audit:
    """Unverified entities go first. The others take turns in rounds, each of which covers every document."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._share = deployment.config.poller.audit_share
        self._audits = [EntityAudit(deployment, name) for name in deployment.config.entity]
        self._round: list[EntityAudit] = []
        self._look_at = self._round_at = 0.0
        self._paid_until = -math.inf
        """Background work may go on while this is in the past."""
        self._complaints: dict[str, str] = {}

    def run(self) -> None:
        while True:
            try:
                with self._deployment.connect(table_wait=1) as session:
                    while session.is_open:
                        self._take_turn(session)
            except ToolkitError:
                # The poller meets the same outage, and reports it.
                time.sleep(_LOOK_SECONDS)
            for audit in self._audits:
                audit.pause()

    def _take_turn(self, session: Session) -> None:
        if time.monotonic() >= self._look_at:
            self._look(session)
        verifying = [audit for audit in self._audits if audit.is_verifying]
        due = min(verifying, key=lambda audit: audit.due_at, default=None)
        if due and time.monotonic() >= due.due_at:
            seconds = self._work(session, due)
            for audit in verifying:
                audit.due_at = max(audit.due_at, time.monotonic() + seconds)
            due.due_at = max(due.due_at, time.monotonic() + rest_after(seconds, max(due.share, self._share)))
        elif time.monotonic() >= self._background_at:
            self._work_in_background(session)
        else:
            wake_at = min(self._look_at, self._background_at, *(audit.due_at for audit in verifying))
            time.sleep(max(wake_at - time.monotonic(), 0))

    @property
    def _background_at(self) -> float:
        return self._paid_until if self._round else max(self._paid_until, self._round_at)

    def _charge(self, seconds_worked: float) -> None:
        earliest = time.monotonic() - _MOST_SAVED_SECONDS / self._share
        self._paid_until = max(self._paid_until, earliest) + seconds_worked / self._share

    def _look(self, session: Session) -> None:
        seconds = sum(self._attempt(audit, audit.look, session) for audit in self._audits)
        # Looking takes at most a third of the share, unless that would leave a doubt unseen for too long.
        rest = min(max(rest_after(seconds, self._share / 3), _LOOK_SECONDS), _LONGEST_BETWEEN_LOOKS)
        self._look_at = time.monotonic() + rest
        self._charge(min(seconds, rest * self._share / 3))

    def _work_in_background(self, session: Session) -> None:
        if not self._round:
            self._round = list(self._audits)
            self._round_at = time.monotonic() + _SHORTEST_ROUND_SECONDS
        audit = self._round.pop(0)
        if audit.is_in_background:
            self._charge(self._work(session, audit))
        if audit.is_in_background and audit.is_mid_pass:
            self._round.append(audit)

    def _work(self, session: Session, audit: EntityAudit) -> float:
        give_up_at = time.monotonic() + _LONGEST_YIELD_SECONDS
        while is_edit_waiting(session, self._deployment.config.entity) and time.monotonic() < give_up_at:
            time.sleep(_YIELD_STEP_SECONDS)
        return self._attempt(audit, audit.step, session)

    def _attempt(self, audit: EntityAudit, action: Callable[[Session], object], session: Session) -> float:
        """Returns the seconds that it took. One entity's trouble pauses it alone, until the next look."""
        started = time.monotonic()
        try:
            action(session)
        except ToolkitError as error:
            audit.pause()
            # The poller and `status` report outages and broken entities.
            if not isinstance(error, Outage | ConfigError) and self._complaints.get(audit.name) != str(error):
                log.warning("Cannot audit %s: %s", audit.name, error)
            self._complaints[audit.name] = str(error)
            # Waiting for a server that does not answer is no work, and earns no rest.
            return 0
        return time.monotonic() - started
