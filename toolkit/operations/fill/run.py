"""Write every document of an entity to one index. Versions make it safe beside the poller."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id
from toolkit.operations.fill.failures import keep_first
from toolkit.operations.ranges.checkpoint import Checkpoint
from toolkit.operations.ranges.work import Advance, Result, Step
from toolkit.operations.ranges.workers import Workers
from toolkit.patience import patiently
from toolkit.search.refreshing import EarlyRefreshes
from toolkit.sync.pipeline import Syncer


@dataclass
class FillReport:
    indexed: int = 0
    failed: int = 0
    failures: dict[Id, str] = field(default_factory=dict)
    """The first of them, with their reasons."""
    seconds: float = 0

    def add(self, result: Result) -> None:
        self.indexed += result.indexed
        self.failed += len(result.failures)
        keep_first(self.failures, dict(result.failures))


def sync_batches(
    deployment: Deployment,
    session: Session,
    entity: Entity,
    batches: Iterable[Sequence[Id]],
    only_index: str | None = None,
) -> Iterator[Step]:
    for outcome in Syncer(deployment, session, entity, only_index=only_index).sync(batches):
        ids = [*outcome.done, *outcome.failed]
        yield ids, Result(len(ids), len(outcome.done) - outcome.deleted, list(outcome.failed.items()))


def fill(
    deployment: Deployment,
    session: Session,
    entity: Entity,
    checkpoint: Checkpoint,
    workers: Workers,
    advance: Advance,
    only_index: str | None = None,
) -> FillReport:
    report, started = FillReport(), time.monotonic()
    index_name = only_index or entity.index
    refreshes = EarlyRefreshes(deployment.indexes, index_name, checkpoint.outset.total)

    def advance_both(documents: int) -> None:
        advance(documents)
        refreshes.advance(documents)

    for result in checkpoint.results(partial(sync_batches, only_index=only_index), workers, advance_both):
        report.add(result)
    patiently(session, deployment.outage_seconds, partial(deployment.indexes.refresh, index_name))
    report.seconds = round(time.monotonic() - started, 3)
    return report
