"""Write every document of an entity to one index. Versions make it safe beside the poller."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id
from toolkit.operations.fill.failures import keep_first
from toolkit.operations.fill.workers import run_job
from toolkit.patience import patiently
from toolkit.sync.conflicts import Outcome
from toolkit.sync.pipeline import BATCH_IDS, Syncer


@dataclass
class FillReport:
    indexed: int = 0
    failed: int = 0
    failures: dict[Id, str] = field(default_factory=dict)
    """The first of them, with their reasons."""
    seconds: float = 0

    def add(self, outcome: Outcome) -> None:
        self.indexed += len(outcome.done) - outcome.deleted
        self.failed += len(outcome.failed)
        keep_first(self.failures, outcome.failed)


def sync_batches(
    deployment: Deployment,
    session: Session,
    entity: Entity,
    batches: Iterable[Sequence[Id]],
    only_index: str | None = None,
) -> Iterator[Outcome]:
    return Syncer(deployment, session, entity, only_index=only_index).sync(batches)


def fill(
    deployment: Deployment,
    session: Session,
    entity: Entity,
    *,
    only_index: str | None = None,
    workers: int = 1,
    advance: Callable[[int], None] = lambda documents: None,
) -> FillReport:
    report, started = FillReport(), time.monotonic()
    job = partial(sync_batches, only_index=only_index)
    batches = entity.keys.pages(session, BATCH_IDS, outage_seconds=deployment.outage_seconds)
    for outcome in run_job(job, deployment, session, entity, batches, workers):
        report.add(outcome)
        advance(len(outcome.done) + len(outcome.failed))
    patiently(
        session, deployment.outage_seconds, partial(deployment.indexes.refresh, only_index or entity.index)
    )
    report.seconds = round(time.monotonic() - started, 3)
    return report
