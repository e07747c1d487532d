"""The index that a rebuild is making equal to the database, and the documents that have not reached it."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import islice

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.errors import Unverified
from toolkit.operations.fill.failures import keep_first
from toolkit.operations.fill.run import fill
from toolkit.operations.ranges.checkpoint import Checkpoint
from toolkit.operations.ranges.work import Advance, unwatched
from toolkit.operations.ranges.workers import Workers
from toolkit.operations.reconcile import Reconciliation, Scope
from toolkit.outbox.rebuilds import replay_pages
from toolkit.outbox.rows import interpret_all
from toolkit.sync.pipeline import BATCH_IDS, Syncer

_FAILURES_NAMED = 5


class RebuildTarget:
    def __init__(
        self, deployment: Deployment, session: Session, entity: Entity, name: str, workers: Workers
    ) -> None:
        self.name = name
        self.failed: set[Id] = set()
        self.reasons: dict[Id, str] = {}
        """For the first of them."""
        self._deployment = deployment
        self._session = session
        self._entity = entity
        self._workers = workers
        self._knows_every_failure = True

    def fill(self, checkpoint: Checkpoint, advance: Advance) -> None:
        filled = fill(
            self._deployment, self._session, self._entity, checkpoint, self._workers, advance, self.name
        )
        self._add_failures(filled.failures)
        self._knows_every_failure = filled.failed == len(filled.failures)

    def verify(self, *, is_in_doubt: bool) -> None:
        self.replay()
        indexes = self._deployment.indexes
        indexes.refresh(self.name)
        expected = self._entity.keys.count(self._session) - len(self.failed)
        if is_in_doubt or not self._knows_every_failure or indexes.count(self.name) != expected:
            # Under live writes the counts may differ for no bad reason; the contents settle it.
            self.repair()

    def repair(self, advance: Advance = unwatched) -> None:
        run = Reconciliation(
            self._deployment, self._session, self._entity, only_index=self.name, workers=self._workers
        )
        with closing(run):
            run.compare(Scope(), advance)
            run.repair(self._add_failures)

    def replay(self) -> None:
        """Apply what other writers could not."""
        # The resolver streams, so it needs a connection of its own.
        with self._deployment.database.connect() as resolving:
            for page in replay_pages(self._session, self._entity.name):
                self._write(interpret_all(page, self._entity).ids(resolving, self._entity))

    def require_whole(self, force: bool) -> None:
        # A row may have been mended or deleted since it failed.
        self.reasons.clear()
        self._write(list(self.failed))
        if self.failed and not force:
            named = islice(self.reasons.items(), _FAILURES_NAMED)
            raise Unverified(
                f"Not swapping: {self.name} lacks documents, so {self._entity.index} stays as it is. "
                "Mend them or the mapping, or add --force. Among them:"
                + "".join(f"\n  id {key}: {reason:.300}" for key, reason in named)
            )

    def _write(self, ids: Iterable[Id]) -> None:
        syncer = Syncer(self._deployment, self._session, self._entity, only_index=self.name)
        for outcome in syncer.sync(chunked(ids, BATCH_IDS)):
            for document_id in self.failed.intersection(outcome.done):
                self.failed.remove(document_id)
                self.reasons.pop(document_id, None)
            self._add_failures(outcome.failed)

    def _add_failures(self, reasons: Mapping[Id, str]) -> None:
        self.failed.update(reasons)
        keep_first(self.reasons, reasons)
