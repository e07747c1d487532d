"""Sample the queue for the timeline, and the documents that were written lately for a step backwards."""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from toolkit.harness.checker.history import History, Sample
from toolkit.harness.checker.regressions import Regressions
from toolkit.harness.sql import Connection, query
from toolkit.harness.workload.edits import Workload
from toolkit.harness.workload.stamps import RowName, Stamps
from toolkit.harness.world.derived_config import DerivedConfig
from toolkit.harness.world.engine import Engine

_QUEUE = """
    SELECT COUNT(waiting), COUNT(parked), MIN(waiting), COALESCE(MAX(id), 0)
    FROM (SELECT id, CASE WHEN status IN ('pending', 'processing') THEN id END AS waiting,
          CASE WHEN status = 'failed' THEN id END AS parked FROM reindex_outbox) AS queue
"""


class Monitor:
    def __init__(
        self,
        connection: Connection,
        engine: Engine,
        config: DerivedConfig,
        workload: Workload,
        stamps: Stamps,
        history: History,
    ) -> None:
        self._connection, self._engine, self._config = connection, engine, config
        self._workload, self._stamps, self._history = workload, stamps, history
        self.regressions = Regressions()
        self.is_engine_away = False
        self._highest_ids: list[int] = []
        # Sightings must be judged in the order in which they were made.
        self._turn = threading.Lock()

    def look(self) -> None:
        with self._turn:
            self._sample_queue()
            if not self.is_engine_away:
                self._watch_documents()

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._turn:
            yield

    @contextmanager
    def starting_over(self) -> Iterator[None]:
        """Around the loss of an index, after which its documents rightly come back as they were."""
        with self._turn:
            yield
            self.regressions.forget_sightings()

    def _sample_queue(self) -> None:
        """A row's age counts from the first sample that saw it, as `created_at` has only whole seconds."""
        ((backlog, parked, oldest, highest),) = query(self._connection, _QUEUE)
        now, samples = self._history.now(), self._history.samples
        first_seen = bisect_left(self._highest_ids, oldest) if backlog else len(samples)
        lag = now - samples[first_seen].at if first_seen < len(samples) else 0
        self._highest_ids.append(max([highest, *self._highest_ids[-1:]]))
        samples.append(Sample(now, backlog, parked, round(lag, 3)))

    def _watch_documents(self) -> None:
        watched = defaultdict(set)
        for entity, document_id in self._workload.recently_written.copy():
            watched[entity].add(document_id)
        for entity, ids in watched.items():
            table = self._config.direct.entity[entity].table
            for document_id, source in self._engine.fetch(entity, ids).items():
                stamps = None if source is None else self._stamps.read(repr(source))
                self.regressions.observe(f"{entity} {document_id}", RowName(table, (document_id,)), stamps)
