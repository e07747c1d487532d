"""Let a long command outlast a short outage of either server."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from toolkit.backoff import backoff_seconds
from toolkit.database.session import Session
from toolkit.errors import Outage
from toolkit.events import announce

log = logging.getLogger(__name__)

_LONGEST_REST = 2


class Superseded(Outage):
    """The index has been filled from a later definition than this process holds. No wait here would end it."""


class Paused(Outage):
    """An operator has stopped all writes to the index."""


class Patience:
    """It runs out after `seconds` of outages with no headway between them."""

    def __init__(self, session: Session | None, seconds: float) -> None:
        """`session` is opened again if the outage closes it."""
        self._session = session
        self._seconds = seconds
        self._since = 0.0
        self._failures = 0

    def made_headway(self) -> None:
        self._failures = 0

    def wait_out(self, outage: Outage) -> None:
        """Rest before another try, or raise the outage."""
        if not self._failures:
            self._since = time.monotonic()
        if isinstance(outage, Superseded | Paused) or time.monotonic() - self._since >= self._seconds:
            raise outage
        if not self._failures:
            log.warning("Waiting out an outage, for up to %gs: %s", self._seconds, outage)
            announce("command.waiting")
        self._failures += 1
        time.sleep(backoff_seconds(self._failures, _LONGEST_REST))
        # If the database is still away, the next try says so.
        with suppress(Outage):
            if self._session:
                self._session.reopen()


def patiently[Result](session: Session | None, seconds: float, action: Callable[[], Result]) -> Result:
    """`action` must be safe to repeat, and must not begin inside a transaction."""
    patience = Patience(session, seconds)
    while True:
        try:
            return action()
        except Outage as outage:
            patience.wait_out(outage)
