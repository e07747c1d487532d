"""Compare one entity in both directions, then perhaps repair it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice

from toolkit.background import in_background
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.operations.fill.run import sync_batches
from toolkit.operations.ranges.checkpoint import Checkpoint
from toolkit.operations.ranges.work import Advance, Job, Part, Result, do_part, unwatched
from toolkit.operations.ranges.workers import THIS_PROCESS, Workers
from toolkit.operations.reconcile.compare import Suspects, compare_batches, suspected_orphans
from toolkit.operations.reconcile.confirm import Confirmed, confirm
from toolkit.operations.reconcile.coverage import Cover
from toolkit.operations.reconcile.guard import is_mass_deletion
from toolkit.operations.reconcile.ledger import Ledger
from toolkit.operations.reconcile.report import FINDINGS_KEPT, Finding, ReconcileReport
from toolkit.operations.reconcile.scope import Scope
from toolkit.patience import patiently
from toolkit.sync.pipeline import BATCH_IDS

# The outbox's backlog is read once for this many.
_SUSPECTS_PER_SNAPSHOT = 30_000


class Reconciliation:
    """`only_index` is compared and repaired in place of the live index. `repairs` picks what a repair writes."""

    def __init__(
        self,
        deployment: Deployment,
        session: Session,
        entity: Entity,
        *,
        only_index: str | None = None,
        max_lag: float = math.inf,
        workers: Workers = THIS_PROCESS,
        repairs: Callable[[Confirmed], bool] = lambda found: True,
    ) -> None:
        self._deployment = deployment
        self._session = session
        self._entity = entity
        self._only_index = only_index
        # By the read name, so that a comparison follows a swap to the index that is still being written.
        self._index = only_index or entity.index
        self._comparing = partial(compare_batches, index=self._index)
        self._max_lag = max_lag
        self._workers = workers
        self._repairs = repairs
        self._indexed = 0
        self.orphans_to_delete = 0
        self.rewritten_in_vain: set[Id] = set()
        """Documents that a repair wrote, and that differed again at once."""
        self.report = ReconcileReport(deployment.indexes.require(self._index).name)
        self._differing = Ledger(entity)

    def compare(self, scope: Scope, advance: Advance, checkpoint: Checkpoint | None = None) -> None:
        """A checkpoint is only for the whole scope."""
        with self._timed(), closing(Ledger(self._entity)) as suspects:
            scanning = in_background(self._suspected_orphans, scope)
            if checkpoint:
                results = checkpoint.results(self._comparing, self._workers, advance)
            else:
                parts = scope.parts(
                    self._session, self._entity, self._workers, self._deployment.outage_seconds
                )
                results = self._run(self._comparing, parts, self._workers, advance)
            for compared in results:
                suspects.add(dict(compared.suspects))
                self.report.checked += compared.documents
            with closing(scanning.result()) as orphans:
                for page in orphans.pages(BATCH_IDS):
                    suspects.add(page)
                    self.report.checked += len(page)
            for page in suspects.pages(_SUSPECTS_PER_SNAPSHOT):
                self._report_confirmed(page)

    def compare_rows(self, ids: list[Id]) -> None:
        """One slice of a comparison, from the database's side."""
        compared = self._first_look(ids)
        self.report.checked += compared.documents
        self._report_confirmed(dict(compared.suspects))

    def compare_index(self) -> Iterator[None]:
        """The other side of it. This yields after each slice."""
        for suspects in self._orphan_pages(Scope(), self._session):
            self._report_confirmed(suspects)
            yield

    def mass_deletion(self) -> str | None:
        """Why a repair should be refused."""
        orphans = self.orphans_to_delete
        if not is_mass_deletion(orphans, self._indexed):
            return None
        return (
            f"Nothing was repaired, because {orphans:,} of {self._indexed:,} documents in {self._index} would be "
            f"deleted. Check that {self._deployment.database.name} is the right database, then run "
            "`toolkit reconcile --repair --force`."
        )

    def repair(self, on_failures: Callable[[dict[Id, str]], None] = lambda failures: None) -> None:
        """`on_failures` is told of every document that stays wrong. The report keeps only the first."""
        report = self.report
        write = partial(sync_batches, only_index=self._only_index)
        with self._timed():
            for page in self._differing.pages(_SUSPECTS_PER_SNAPSHOT):
                left: dict[Id, str] = {}
                workers = self._workers if len(page) > BATCH_IDS else THIS_PROCESS
                for written in self._run(write, chunked(page, workers.range_size(len(page))), workers):
                    left |= dict(written.failures)
                still_differing = self._still_differing([each for each in page if each not in left])
                self.rewritten_in_vain.update(islice(still_differing, FINDINGS_KEPT))
                left |= still_differing
                report.repaired += len(page) - len(left)
                report.add_unrepaired(left)
                on_failures(left)
            if report.repaired:
                self._deployment.indexes.refresh(self._index)
        report.is_ok = not report.unrepaired

    def close(self) -> None:
        self._differing.close()

    def _run(
        self, job: Job, parts: Iterable[Part], workers: Workers, advance: Advance = unwatched
    ) -> Iterator[Result]:
        for _, result in workers.run(job, self._deployment, self._session, self._entity, parts, advance):
            yield result

    def _first_look(self, ids: list[Id]) -> Result:
        return do_part(self._comparing, self._deployment, self._session, self._entity, ids)

    def _suspected_orphans(self, scope: Scope) -> Ledger:
        orphans = Ledger(self._entity)

        def scan() -> None:
            with self._deployment.database.connect() as session:
                for suspects in self._orphan_pages(scope, session):
                    orphans.add(suspects)

        patiently(None, self._deployment.outage_seconds, scan)
        return orphans

    def _orphan_pages(self, scope: Scope, session: Session) -> Iterator[Suspects]:
        deployment, entity = self._deployment, self._entity
        # Not by the read alias, whose filter could hide some.
        scanned = self.report.index
        deployment.indexes.refresh(scanned)
        size = deployment.indexes.count(scanned)
        self._indexed = min(size, scope.sample or size)
        for ids in scope.index_ids(deployment.search, scanned, size, session, entity):
            yield suspected_orphans(deployment, session, entity, ids, self._index)

    def _report_confirmed(self, suspects: Suspects) -> None:
        confirmed = self._confirm(suspects)
        to_repair = list(filter(self._repairs, confirmed))
        self._differing.add(dict.fromkeys(found.id for found in to_repair))
        self.orphans_to_delete += sum(found.difference.kind == "orphaned" for found in to_repair)
        for each, (kind, fields, error), cover in confirmed:
            finding = Finding(each, kind, cover.coverage, fields, error)
            self.report.add(finding, is_overdue=cover is Cover.OVERDUE)

    def _confirm(self, suspects: Suspects) -> list[Confirmed]:
        def look() -> list[Confirmed]:
            search = self._deployment.search
            return list(confirm(search, self._index, self._session, self._entity, suspects, self._max_lag))

        return patiently(self._session, self._deployment.outage_seconds, look)

    def _still_differing(self, written: list[Id]) -> dict[Id, str]:
        """An accepted write is no proof: a transform may vary, or an ingest pipeline rewrite the document."""
        suspects = dict(self._first_look(written).suspects)
        return {
            each: f"still {kind} after it was written: {', '.join(fields)}".removesuffix(": ")
            for each, (kind, fields, _), cover in self._confirm(suspects)
            if cover < Cover.IN_FLIGHT
        }

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.report.seconds = round(self.report.seconds + time.monotonic() - started, 3)
