"""Index every row of an entity, in its live index."""

from contextlib import closing

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import Unverified
from toolkit.operations.fill.run import FillReport, fill
from toolkit.operations.ranges.checkpoint import Checkpoint
from toolkit.operations.ranges.work import Advance, unwatched
from toolkit.operations.ranges.workers import THIS_PROCESS, Workers
from toolkit.operations.reconcile.compare import suspected_orphans
from toolkit.operations.reconcile.guard import dropped_by_transform
from toolkit.operations.reconcile.scope import document_id
from toolkit.operations.standing.succession import take_over
from toolkit.operations.standing.verifying import Verification
from toolkit.outbox.notes import bare_cause
from toolkit.outbox.pauses import refuse_paused
from toolkit.search.reading import scan_ids
from toolkit.sync.fencing import writable_index
from toolkit.terminal import counted


def backfill(
    deployment: Deployment,
    session: Session,
    entity: Entity,
    *,
    workers: Workers = THIS_PROCESS,
    advance: Advance = unwatched,
    resume: bool = False,
) -> FillReport:
    """Fill the live index, and record what that has shown of it."""
    refuse_paused(session, entity.name)
    live = writable_index(deployment, session, entity)
    loss = dropped_by_transform(deployment, session, entity, live.name)
    if loss:
        raise Unverified(f"{loss} If that is meant, run `toolkit rebuild --force`.")
    checkpoint = Checkpoint.resume(deployment, session, entity, "backfill", live) if resume else None
    if checkpoint is None:
        take_over(deployment, session, entity, live)
        deployment.indexes.refresh(live.name)
        was_empty = not deployment.indexes.count(live.name)
        checkpoint = Checkpoint.begin(deployment, session, entity, "backfill", live, was_empty=was_empty)
    if checkpoint.outset.notes["was_empty"]:
        # Nobody can be relying on quick searches of it.
        deployment.indexes.refresh_on_demand(live.name, True)
    try:
        report = fill(deployment, session, entity, checkpoint, workers, advance)
    finally:
        # This also clears up after a backfill that was killed.
        deployment.indexes.refresh_on_demand(live.name, False)
    if checkpoint.is_done:
        return report
    verification = Verification(session, entity, checkpoint.outset.start)
    if report.failed:
        example, reason = next(iter(report.failures.items()))
        failed = counted(report.failed, "document")
        verification.failed(
            f"A backfill could not index {failed}, such as id {example}: {bare_cause(reason)}.",
            has_filled=True,
        )
    elif (
        verification.was_needed
        and not checkpoint.outset.notes["was_empty"]
        and _may_hold_orphans(deployment, session, entity, live.name)
    ):
        verification.failed("It holds documents that have no row, which a backfill leaves.", has_filled=True)
    else:
        verification.passed()
    checkpoint.mark_done()
    return report


def _may_hold_orphans(deployment: Deployment, session: Session, entity: Entity, index: str) -> bool:
    with closing(scan_ids(deployment.search, index)) as pages:
        try:
            for page in pages:
                if suspected_orphans(
                    deployment, session, entity, [document_id(entity, text) for text in page], index
                ):
                    return True
        except Unverified:
            # Another writer stored documents with a routing value.
            return True
    return False
