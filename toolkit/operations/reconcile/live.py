"""`toolkit reconcile`: compare the live indexes, perhaps repair them, and record what that has shown."""

from collections.abc import Sequence
from contextlib import closing, suppress

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import ToolkitError
from toolkit.operations.ranges.checkpoint import Checkpoint
from toolkit.operations.ranges.work import Advance, unwatched
from toolkit.operations.ranges.workers import THIS_PROCESS, Workers
from toolkit.operations.reconcile.run import Reconciliation
from toolkit.operations.reconcile.scope import Scope
from toolkit.operations.standing.succession import take_over
from toolkit.operations.standing.verifying import Verification, note_start
from toolkit.outbox.lock import repair_lock_name
from toolkit.outbox.pauses import refuse_paused
from toolkit.sync.fencing import writable_index
from toolkit.sync.ownership import Ownership
from toolkit.terminal import counted


class LiveReconciliation(Reconciliation):
    def __init__(
        self,
        deployment: Deployment,
        session: Session,
        entity: Entity,
        *,
        max_lag: float,
        workers: Workers = THIS_PROCESS,
    ) -> None:
        super().__init__(deployment, session, entity, max_lag=max_lag, workers=workers)
        self._live = deployment.indexes.require(entity.index)
        self._is_whole = False
        self._has_repaired = False
        self._has_taken_over = False

    def compare_live_index(self, scope: Scope, advance: Advance, *, resume: bool = False) -> None:
        self._is_whole = scope == Scope()
        checkpoint = None
        if self._is_whole:
            subject = (self._deployment, self._session, self._entity)
            checkpoint = Checkpoint.resume(*subject, "reconcile", self._live) if resume else None
            checkpoint = checkpoint or Checkpoint.begin(*subject, "reconcile", self._live)
        self._start = (
            checkpoint.outset.start if checkpoint else note_start(self._session, self._entity, self._live)
        )
        self.compare(scope, advance, checkpoint)

    def repair_live_index(self) -> None:
        refuse_paused(self._session, self._entity.name)
        live = writable_index(self._deployment, self._session, self._entity)
        if self._is_whole and live.definition != self._entity.definition.hash:
            take_over(self._deployment, self._session, self._entity, live)
            # A poller with the earlier definition may have written since the comparison, so a second one follows.
            self._start = note_start(self._session, self._entity, live)
            self._has_taken_over = True
        with self._session.holding(repair_lock_name(self._session, self._entity.name)):
            self.repair()
        self._has_repaired = True

    def record_result(self) -> None:
        """A user who may only read still gets the comparison."""
        with suppress(ToolkitError):
            self._record_result()

    def _record_result(self) -> None:
        report, live, verification = (
            self.report,
            self._live,
            Verification(self._session, self._entity, self._start),
        )
        is_same_definition = live.definition in (None, self._entity.definition.hash) or self._has_taken_over
        if not (is_same_definition and Ownership(self._deployment, self._session).is_ours(live)):
            return
        left = report.unrepaired if self._has_repaired else report.uncovered
        if self._has_taken_over and not left:
            left = self._compare_again()
        if left:
            reason = f"`toolkit reconcile` left {counted(left, 'document')} that no outbox row accounts for."
            verification.failed(reason, has_filled=self._has_repaired and self._is_whole)
        elif self._is_whole:
            verification.passed()

    def _compare_again(self) -> int:
        again = Reconciliation(self._deployment, self._session, self._entity, workers=self._workers)
        with closing(again):
            again.compare(Scope(), unwatched)
        return again.report.uncovered


def repair_together(runs: Sequence[LiveReconciliation], *, force: bool) -> None:
    """One entity's mass deletion stops them all: a wrong database is wrong for the small ones too."""
    refusal = None if force else next(filter(None, (run.mass_deletion() for run in runs)), None)
    for run in runs:
        if not refusal:
            run.repair_live_index()
        elif run.report.differences:
            run.report.refusal, run.report.is_ok = refusal, False
