"""Queue the rows whose moment has passed, for entities with a condition on NOW()."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.model.expression import CLOCK_WORDS
from toolkit.documents.registry import Registry
from toolkit.errors import ConfigError, Outage, ToolkitError
from toolkit.outbox.signals import insert_encoded
from toolkit.outbox.sweeps import due_rows, mark_swept, unswept_span

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SWEEPS = 0.4
# Where a column has no index, this keeps the scans to a tenth of the time.
_REST_PER_SECOND_OF_WORK = 9
# A span in which nothing was due costs nothing to sweep again, so it is seldom worth a write.
_LONGEST_UNRECORDED = timedelta(minutes=1)
_PLAN_LIFE_SECONDS = 60


class Sweeper:
    """It plans the entities for itself, because a registry's entities belong to the threads that build them."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._rests_until: dict[str, float] = {}
        self._complaints: dict[str, str] = {}
        self._plan()

    @property
    def has_work(self) -> bool:
        if self._registry.config is not self._deployment.config or time.monotonic() > self._replan_at:
            self._plan()
        return bool(self._names)

    def sweep(self, session: Session) -> None:
        """One entity's trouble leaves the others swept."""
        for name in self._names:
            if time.monotonic() < self._rests_until.get(name, 0):
                continue
            try:
                self._sweep(session, name)
            except ToolkitError as error:
                self._registry.forget_tables(name)
                # The poller meets outages and broken entities too, and reports them.
                if not isinstance(error, Outage | ConfigError) and self._complaints.get(name) != str(error):
                    log.warning(
                        "Cannot queue the scheduled rows of %s: %s See `toolkit doctor`.", name, error
                    )
                self._complaints[name] = str(error)

    def _plan(self) -> None:
        config = self._deployment.config
        self._registry = Registry(config, runs_user_code=False)
        # No other entity is even planned.
        self._names = [name for name, declared in config.entity.items() if CLOCK_WORDS.search(repr(declared))]
        self._replan_at = time.monotonic() + _PLAN_LIFE_SECONDS

    def _sweep(self, session: Session, name: str) -> None:
        entity = self._registry.entity(name, session)
        span = unswept_span(session, entity)
        if span is None:
            return
        since, now = span
        started = time.monotonic()
        rows = due_rows(session, entity, since, now)
        if not entity.schedule.is_indexed:
            self._rests_until[name] = (
                time.monotonic() + (time.monotonic() - started) * _REST_PER_SECOND_OF_WORK
            )
        if rows or abs(now - since) > _LONGEST_UNRECORDED:
            with session.transaction():
                insert_encoded(session, ((name, *row.signal) for row in rows))
                mark_swept(session, entity, now)


@contextmanager
def sweeping(deployment: Deployment) -> Iterator[None]:
    """On a thread and a connection of its own, so that a slow scan holds up no edit."""
    ended = threading.Event()
    threading.Thread(target=_keep_sweeping, args=(deployment, ended), name="sweep", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _keep_sweeping(deployment: Deployment, ended: threading.Event) -> None:
    sweeper = Sweeper(deployment)
    while not ended.is_set():
        if sweeper.has_work:
            with suppress(ToolkitError), deployment.database.connect(table_wait=1) as session:
                while session.is_open and sweeper.has_work and not ended.is_set():
                    sweeper.sweep(session)
                    ended.wait(_SECONDS_BETWEEN_SWEEPS)
        ended.wait(_SECONDS_BETWEEN_SWEEPS)
