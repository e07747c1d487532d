"""Between cycles, watch the outbox with one small query. A whole cycle costs several times as much."""

import time

from toolkit.database.session import Session
from toolkit.database.sql import Row
from toolkit.outbox.reports.progress import glance
from toolkit.outbox.signals import OUTBOX_TABLE

LONGEST_BETWEEN_CYCLES = 0.5
"""A retry that falls due shows in no glance."""


class Idler:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._seen: Row | None = None

    def wait_for_rows(self, between_looks: float, at_most: float) -> None:
        """It returns as soon as the outbox looks different than it did before the last cycle."""
        ends_at = time.monotonic() + at_most
        with self._session.dozing(OUTBOX_TABLE) as sleep:
            while time.monotonic() < ends_at:
                sleep(between_looks, ends_at - time.monotonic())
                earlier, self._seen = self._seen, glance(self._session)
                if earlier != self._seen:
                    return
