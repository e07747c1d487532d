"""Which entity types are in trouble, and when each may be tried again."""

import logging
import math
import time
from dataclasses import dataclass

from toolkit.backoff import backoff_seconds
from toolkit.errors import Outage, ToolkitError
from toolkit.events import announce
from toolkit.outbox.heartbeat import Problem

log = logging.getLogger(__name__)

DATABASE = "the database"
"""Stands in for an entity type when the poller cannot reach the outbox at all."""

_REMINDER_SECONDS = 300


@dataclass
class _Trouble:
    error: ToolkitError
    since: float
    logged_at: float
    failures: int = 0
    retry_at: float = 0


class Health:
    """Logs when a trouble starts, changes its nature or ends; never once for each attempt."""

    def __init__(self, max_backoff: float) -> None:
        self._max_backoff = max_backoff
        self._troubles: dict[str, _Trouble] = {}

    @property
    def errors(self) -> dict[str, ToolkitError]:
        # A copy, because the metrics thread reads this too.
        return {name: trouble.error for name, trouble in self._troubles.copy().items()}

    @property
    def problems(self) -> dict[str, Problem]:
        return {
            name: Problem(
                "outage" if isinstance(error, Outage) else "broken",
                str(error).encode(errors="backslashreplace").decode(),
            )
            for name, error in self.errors.items()
        }

    def seconds_until_due(self, name: str) -> float:
        trouble = self._troubles.get(name)
        return max(trouble.retry_at - time.monotonic(), 0) if trouble else 0

    def failed(
        self, name: str, error: ToolkitError, *, made_headway: bool = False, is_final: bool = False
    ) -> None:
        """A final failure is never due again, and is left for the caller to report."""
        now = time.monotonic()
        is_new = name not in self._troubles
        trouble = self._troubles.setdefault(name, _Trouble(error, since=now, logged_at=now))
        is_news = (
            is_new or type(error) is not type(trouble.error) or now - trouble.logged_at > _REMINDER_SECONDS
        )
        if is_news and not is_final:
            trouble.logged_at = now
            level = logging.WARNING if isinstance(error, Outage) else logging.ERROR
            log.log(level, "Waiting for %s: %s", name, error)
            announce("poller.waiting", name)
        trouble.error = error
        trouble.failures = 1 if made_headway else trouble.failures + 1
        wait = 0 if is_new else backoff_seconds(trouble.failures, self._max_backoff)
        trouble.retry_at = math.inf if is_final else now + wait

    def recovered(self, name: str) -> None:
        trouble = self._troubles.pop(name, None)
        if trouble:
            log.info("Resumed %s after %.1fs.", name, time.monotonic() - trouble.since)
            announce("poller.resumed", name)

    def forget(self, name: str) -> None:
        self._troubles.pop(name, None)
