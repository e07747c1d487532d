"""Fill another index under live writes, then move the read alias to it.

From the moment a rebuild is recorded in the database, every writer also writes to its index or leaves the
signal for replay. Whatever committed before that moment is read by the fill, which starts after it.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.model.ids import Id
from toolkit.errors import LockHeld, ToolkitError, Unverified
from toolkit.events import Event, announce
from toolkit.operations.ranges.checkpoint import Checkpoint
from toolkit.operations.ranges.work import Advance, unwatched
from toolkit.operations.ranges.workers import THIS_PROCESS, Workers
from toolkit.operations.rebuild.target import RebuildTarget
from toolkit.operations.rebuild.triggers import RebuildTriggers
from toolkit.operations.reconcile.guard import shrinkage
from toolkit.operations.standing.evidence import change_between
from toolkit.operations.standing.succession import definition_record, succession_record
from toolkit.operations.standing.verifying import Verification, note_start
from toolkit.outbox.fills import forget_fill, unfinished_fills
from toolkit.outbox.lock import NamedLock, rebuild_lock_name
from toolkit.outbox.pauses import refuse_paused
from toolkit.outbox.rebuilds import Rebuild, begin_rebuild, end_rebuild, find_rebuild
from toolkit.outbox.rows import DIRECT
from toolkit.outbox.signals import insert_rows, rows_for_ids
from toolkit.search.generations import Generations, NewIndex
from toolkit.search.indexes import Indexes, IndexState
from toolkit.sync.ownership import Ownership

log = logging.getLogger(__name__)

_STEP_WORDS: dict[Event, str] = {
    "rebuild.creating": "creating",
    "rebuild.filling": "filling",
    "rebuild.restoring": "restoring the settings of",
    "rebuild.verifying": "verifying",
    "rebuild.copying": "copying",
    "rebuild.repairing": "repairing",
    "rebuild.swapping": "swapping to",
    "rebuild.finishing": "finishing",
}


@dataclass
class RebuildReport:
    alias: str
    index: str
    previous: str | None
    documents: int
    failed: int
    """Documents that the index lacks, or holds in an older state. They have been queued for the poller."""
    failures: dict[Id, str]
    """The first of them, with their reasons."""
    seconds: float


def previous_index(indexes: Indexes, live: IndexState) -> IndexState:
    """The one that a rollback returns to."""
    previous = indexes.find(live.previous) if live.previous else None
    if previous is None:
        raise ToolkitError(f"{live.name} has no previous index to return to. Choose others with --entity.")
    return previous


@contextmanager
def rebuilder(deployment: Deployment, entity_name: str) -> Iterator[Rebuilder]:
    locking = deployment.connect()
    name = rebuild_lock_name(locking, entity_name)
    with NamedLock(locking, name, deployment.config.poller.lock_timeout) as lock:
        if not lock.acquire(wait=2):
            raise LockHeld(f"Another rebuild of {entity_name} is running. Wait for it, or stop it.")
        with deployment.database.connect() as session:
            yield Rebuilder(deployment, lock, session, entity_name)


class Rebuilder:
    """Confirms the lock before each step that a successor could be harmed by."""

    def __init__(self, deployment: Deployment, lock: NamedLock, session: Session, entity_name: str) -> None:
        self._deployment = deployment
        self._indexes = deployment.indexes
        self._generations = Generations(deployment.search)
        self._lock = lock
        self._session = session
        self._entity = deployment.registry.entity(entity_name, session)
        self._triggers = RebuildTriggers(deployment, session)
        self._ownership = Ownership(deployment, session)
        self._started = time.monotonic()

    def count(self) -> int:
        return self._entity.keys.count(self._session)

    def rebuild(
        self,
        *,
        force: bool = False,
        resume: bool = False,
        workers: Workers = THIS_PROCESS,
        advance: Advance = unwatched,
    ) -> RebuildReport:
        entity = self._entity
        refuse_paused(self._session, entity.name)
        # A mistake in the mapping file is found before anything is changed.
        entity.index_body(is_for_creation=True)
        live = self._our_index(entity.index)
        checkpoint = self._resumed(live) if resume else None
        if checkpoint is None:
            name = self._make_way(live, force)
        else:
            name = checkpoint.outset.notes["name"]
            if live and live.name == name:
                # It was interrupted after its swap.
                self.abandon()
                return self._report(self._target(name, workers), live.previous)
        with self._recorded(name, workers, is_resumed=checkpoint is not None) as target:
            is_in_doubt = checkpoint is not None and self._has_missed_changes(checkpoint, name)
            checkpoint = checkpoint or self._create(name, live)
            new = NewIndex(**checkpoint.outset.notes)
            verification = Verification(self._session, entity, checkpoint.outset.start)
            self._step("rebuild.filling", name)
            target.fill(checkpoint, advance)
            self._step("rebuild.restoring", name)
            self._generations.start_serving(new)
            self._step("rebuild.verifying", name)
            target.verify(is_in_doubt=is_in_doubt)
            previous = live.name if live else None
            if live and live.name == entity.index:
                target.require_whole(force)
                self._step("rebuild.copying", live.name)
                previous = self._generations.keep_copy(self._indexes.require(live.name))
            target.replay()
            target.require_whole(force)
            if live and not force:
                # Again, in case a table was truncated during the fill.
                self._refuse_to_shrink(live, name)
        report = self._swap(live, target, verification, previous, new.aliases)
        checkpoint.mark_done()
        return report

    def roll_back(
        self,
        *,
        force: bool = False,
        workers: Workers = THIS_PROCESS,
        advance: Advance = unwatched,
    ) -> RebuildReport:
        """The previous index has had no writes since it was replaced, so it is repaired first."""
        refuse_paused(self._session, self._entity.name)
        entity, unfinished = self._entity, find_rebuild(self._session, self._entity.name)
        self.abandon()
        live = self._indexes.require(entity.index)
        self._ownership.require(live)
        if unfinished and unfinished.index_name == live.name and live.is_rolled_back_to:
            # A rollback died after its swap. Doing another would undo it.
            return self._report(self._target(live.name, workers), live.previous)
        previous = previous_index(self._indexes, live)
        self._ownership.require(previous)
        if not force:
            self._refuse_to_shrink(live)
        if previous.definition not in (None, entity.definition.hash):
            log.warning(
                "%s was filled from another definition; its documents will follow this one.", previous.name
            )
        self._indexes.make_writable(previous)
        with self._recorded(previous.name, workers) as target:
            verification = Verification(self._session, entity, note_start(self._session, entity, previous))
            self._step("rebuild.repairing", target.name)
            target.repair(advance)
            target.replay()
            target.require_whole(force)
        return self._swap(live, target, verification, live.name, {}, is_rollback=True)

    def abandon(self) -> str | None:
        """Clear up after a rebuild that died. Returns its index if that was given up."""
        entity = self._entity
        self._lock.confirm()
        forget_fill(self._session, "rebuild", entity.name)
        live = self._indexes.find(entity.index)
        unfinished = self._ownership.trusted_rebuild(entity.name, entity.index, live)
        if unfinished is None:
            # Any row that there is came in another database's dump.
            end_rebuild(self._session, entity.name, queue_leftovers=False)
            return None
        was_swapped = live is not None and live.name == unfinished.index_name
        is_rollback = live is not None and live.previous == unfinished.index_name
        if not (was_swapped or is_rollback):
            self._indexes.delete(unfinished.index_name)
        end_rebuild(self._session, entity.name, queue_leftovers=was_swapped)
        return None if was_swapped else unfinished.index_name

    def drop_old(self) -> list[str]:
        """Delete the toolkit's earlier indexes for this entity. There is no rollback afterwards."""
        self.abandon()
        live = self._indexes.require(self._entity.index)
        self._ownership.require(live)
        states = map(self._indexes.require, self._indexes.generations(self._entity.index))
        old = [
            state.name
            for state in states
            if state.name != live.name and state.is_made_by_toolkit and self._ownership.is_ours(state)
        ]
        for name in old:
            self._indexes.delete(name)
        return old

    def _make_way(self, live: IndexState | None, force: bool) -> str:
        """Returns the new index's name."""
        # Chosen while a dead rebuild's index still holds its name, which late writes may yet be sent to.
        name = self._indexes.next_generation(self._entity.index)
        self.abandon()
        if live and not force:
            self._refuse_to_shrink(live)
        if live and live.previous == name:
            # That index has been deleted. This one must not pass for it while it is half filled.
            self._indexes.record(live.name, previous=None)
        return name

    def _create(self, name: str, live: IndexState | None) -> Checkpoint:
        entity = self._entity
        self._step("rebuild.creating", name)
        new = self._generations.create_for_loading(
            name,
            self._indexes.own_body(entity.index_body(is_for_creation=True)),
            live,
            owner=self._ownership.as_owner,
            **definition_record(entity),
        )
        if new.template_additions:
            log.warning("An index template added to the mapping: %s.", ", ".join(new.template_additions))
        index = self._indexes.require(name)
        return Checkpoint.begin(self._deployment, self._session, entity, "rebuild", index, **asdict(new))

    def _resumed(self, live: IndexState | None) -> Checkpoint | None:
        """Only while the rebuild has stayed on record have the pollers kept its finished ranges up to date."""
        entity = self._entity
        unfinished = self._ownership.trusted_rebuild(entity.name, entity.index, live)
        index = self._indexes.find(unfinished.index_name) if unfinished else live
        return Checkpoint.resume(self._deployment, self._session, entity, "rebuild", index)

    def _has_missed_changes(self, checkpoint: Checkpoint, name: str) -> bool:
        """A restore, a failover or a migration since the interruption may have changed rows with no signal."""
        before, now = (
            checkpoint.outset.start,
            note_start(self._session, self._entity, self._indexes.require(name)),
        )
        return (
            now.doubts_raised != before.doubts_raised
            or change_between(before.evidence, now.evidence) is not None
        )

    def _our_index(self, name: str) -> IndexState | None:
        """Ownership is judged afresh, because another database may have adopted the index during a long fill."""
        state = self._indexes.find(name)
        if state:
            Ownership(self._deployment, self._session).require(state)
        return state

    def _step(self, event: Event, index_name: str) -> None:
        log.info("%s: %s %s.", self._entity.name, _STEP_WORDS[event], index_name)
        announce(event, self._entity.name)

    def _target(self, name: str, workers: Workers) -> RebuildTarget:
        return RebuildTarget(self._deployment, self._session, self._entity, name, workers)

    @contextmanager
    def _recorded(self, name: str, workers: Workers, *, is_resumed: bool = False) -> Iterator[RebuildTarget]:
        """A failure inside gives the rebuild up, as far as the servers allow, unless it is worth resuming."""
        self._lock.confirm()
        if not is_resumed:
            begin_rebuild(self._session, Rebuild(self._entity.name, name, self._entity.definition.hash))
        try:
            self._triggers.add_missing()
            yield self._target(name, workers)
        except (ToolkitError, KeyboardInterrupt) as error:
            with suppress(ToolkitError):
                self._session.reopen()
                if isinstance(error, Unverified) or not self._has_finished_a_range():
                    self.abandon()
                    self._triggers.take_back()
            raise

    def _has_finished_a_range(self) -> bool:
        own = (self._entity.name, "rebuild")
        return any(
            (each.entity_type, each.job) == own and each.documents for each in unfinished_fills(self._session)
        )

    def _refuse_to_shrink(self, live: IndexState, successor: str | None = None) -> None:
        loss = shrinkage(self._deployment, self._session, self._entity, live.name, successor)
        if loss:
            raise Unverified(
                f"{loss} Check that {self._deployment.database.name} is the right database"
                f"{', and what the transform returns' if self._entity.transform else ''}, then add --force."
            )

    def _swap(
        self,
        live: IndexState | None,
        target: RebuildTarget,
        verification: Verification,
        previous: str | None,
        aliases: dict[str, Any],
        *,
        is_rollback: bool = False,
    ) -> RebuildReport:
        entity = self._entity
        self._step("rebuild.swapping", target.name)
        refuse_paused(self._session, entity.name)
        self._indexes.record(
            target.name,
            **succession_record(self._deployment, self._session, entity, live),
            previous=previous,
            is_rolled_back_to=is_rollback,
        )
        self._indexes.refresh(target.name)
        self._lock.confirm()
        self._our_index(entity.index)
        self._generations.swap(entity.index, live, target.name, aliases)
        self._step("rebuild.finishing", target.name)
        target.replay()
        insert_rows(self._session, rows_for_ids(entity.name, DIRECT, target.failed))
        self._triggers.drop_outdated()
        self._lock.confirm()
        verification.passed()
        end_rebuild(self._session, entity.name, queue_leftovers=True)
        return self._report(target, previous)

    def _report(self, target: RebuildTarget, previous: str | None) -> RebuildReport:
        documents, seconds = self._indexes.count(target.name), round(time.monotonic() - self._started, 3)
        return RebuildReport(
            self._entity.index, target.name, previous, documents, len(target.failed), target.reasons, seconds
        )
