"""Fill another index under live writes, then move the read alias to it.

From the moment a rebuild is recorded in the database, every writer also writes to its index or leaves the
signal for replay. Whatever committed before that moment is read by the fill, which starts after it.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.ids import Id, chunked
from toolkit.errors import LockHeld, ToolkitError, Unverified
from toolkit.operations.backfill import FAILURES_KEPT, fill, sync_batches
from toolkit.operations.rebuild_triggers import RebuildTriggers
from toolkit.operations.reconcile import reconcile
from toolkit.operations.reconcile.run import is_mass_deletion
from toolkit.operations.replay import replay
from toolkit.operations.succession import succession_record
from toolkit.outbox.lock import NamedLock, rebuild_lock_name
from toolkit.outbox.rebuilds import Rebuild, begin_rebuild, end_rebuild, find_rebuild
from toolkit.outbox.rows import DIRECT, insert_rows, rows_for_ids
from toolkit.search.generations import Generations
from toolkit.search.indexes import IndexState
from toolkit.sync import BATCH_IDS, Outcome

log = logging.getLogger(__name__)


@dataclass
class RebuildReport:
    alias: str
    index: str
    previous: str | None
    documents: int
    failures: dict[Id, str] = field(default_factory=dict)
    """Documents that the index lacks, or holds in an older state. They have been queued for the poller."""
    seconds: float = 0


@contextmanager
def rebuilder(deployment: Deployment, entity_name: str) -> Iterator["Rebuilder"]:
    database = deployment.database
    name = rebuild_lock_name(database, entity_name)
    with NamedLock(database, name, deployment.config.poller.lock_timeout) as lock:
        if not lock.acquire(wait=2):
            raise LockHeld(f"Another rebuild of {entity_name} is running. Wait for it, or stop it.")
        with database.connect() as session:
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
        self._failures: dict[Id, str] = {}
        self._triggers = RebuildTriggers(deployment, session)
        self._started = time.monotonic()

    def count(self) -> int:
        return self._entity.count(self._session)

    def rebuild(
        self,
        *,
        force: bool = False,
        workers: int = 1,
        advance: Callable[[int], None] = lambda documents: None,
    ) -> RebuildReport:
        entity, body = self._entity, self._entity.index_body()
        # Chosen while a dead rebuild's index still holds its name, which late writes may yet be sent to.
        target = self._indexes.next_generation(entity.index)
        self.abandon()
        live = self._indexes.find(entity.index)
        if live and not force:
            self._refuse_to_shrink(live)
        with self._recorded(target):
            self._step("creating", target)
            new = self._generations.create_for_loading(target, body, entity.definition, live)
            if new.template_additions:
                log.warning("An index template added to the mapping: %s.", ", ".join(new.template_additions))
            self._step("filling", target)
            filled = fill(
                self._deployment, self._session, entity, only_index=target, workers=workers, advance=advance
            )
            self._failures |= filled.failures
            self._step("restoring the settings of", target)
            self._generations.start_serving(new)
            self._step("verifying", target)
            self._replay(target)
            self._indexes.refresh(target)
            if filled.failed > FAILURES_KEPT or self._indexes.count(target) != self.count() - len(
                self._failures
            ):
                # Under live writes the counts may differ for no bad reason; the contents settle it.
                self._repair(target, workers)
            previous = live.name if live else None
            if live and live.name == entity.index:
                self._require_whole(target, force)
                self._step("copying", live.name)
                previous = self._generations.keep_copy(live)
            self._replay(target)
            self._require_whole(target, force)
        return self._swap(live, target, previous, new.aliases)

    def roll_back(
        self,
        *,
        force: bool = False,
        workers: int = 1,
        advance: Callable[[int], None] = lambda documents: None,
    ) -> RebuildReport:
        """The previous index has had no writes since it was replaced, so it is repaired first."""
        entity, unfinished = self._entity, find_rebuild(self._session, self._entity.name)
        self.abandon()
        live = self._indexes.require(entity.index)
        if unfinished and unfinished.index_name == live.name and live.is_rolled_back_to:
            # A rollback died after its swap. Doing another would undo it.
            return self._report(live.name, live.previous)
        if not (target := live.previous and self._indexes.find(live.previous)):
            raise ToolkitError(f"{live.name} has no previous index to return to.")
        if not force:
            self._refuse_to_shrink(live)
        if target.definition not in (None, entity.definition):
            log.warning(
                "%s was filled from another definition; its documents will follow this one.", target.name
            )
        self._indexes.make_writable(target)
        with self._recorded(target.name):
            self._step("repairing", target.name)
            self._repair(target.name, workers, advance)
            self._replay(target.name)
            self._require_whole(target.name, force)
        return self._swap(live, target.name, live.name, {}, is_rollback=True)

    def abandon(self) -> str | None:
        """Clear up after a rebuild that died. Returns its index if that was given up."""
        entity = self._entity
        self._lock.confirm()
        if not (unfinished := find_rebuild(self._session, entity.name)):
            return None
        live = self._indexes.find(entity.index)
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
        states = map(self._indexes.require, self._indexes.generations(self._entity.index))
        old = [state.name for state in states if state.name != live.name and "toolkit" in state.meta]
        for name in old:
            self._indexes.delete(name)
        return old

    def _step(self, doing: str, index_name: str) -> None:
        log.info("%s: %s %s.", self._entity.name, doing, index_name)

    @contextmanager
    def _recorded(self, target: str) -> Iterator[None]:
        """A failure inside gives the rebuild up, as far as the servers allow."""
        self._lock.confirm()
        begin_rebuild(self._session, Rebuild(self._entity.name, target, self._entity.definition))
        try:
            self._triggers.add_missing()
            yield
        except (ToolkitError, KeyboardInterrupt):
            with suppress(ToolkitError):
                self.abandon()
                self._triggers.take_back()
            raise

    def _refuse_to_shrink(self, live: IndexState) -> None:
        self._indexes.refresh(live.name)
        has, would_have = self._indexes.count(live.name), self.count()
        if is_mass_deletion(has - would_have, has):
            raise Unverified(
                f"{self._entity.index} has {has:,} documents and would be left with {would_have:,}. "
                f"Check that {self._deployment.database.name} is the right database, then add --force."
            )

    def _note(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            for document_id in outcome.done:
                self._failures.pop(document_id, None)
            self._failures |= outcome.failed

    def _replay(self, target: str) -> None:
        self._note(replay(self._deployment, self._session, self._entity, target))

    def _repair(
        self, target: str, workers: int, advance: Callable[[int], None] = lambda documents: None
    ) -> None:
        self._failures |= reconcile(
            self._deployment,
            self._session,
            self._entity,
            only_index=target,
            repair=True,
            force=True,
            workers=workers,
            advance=advance,
        ).failures

    def _require_whole(self, target: str, force: bool) -> None:
        if not self._failures:
            return
        # A row may have been mended or deleted since it failed.
        batches = chunked(list(self._failures), BATCH_IDS)
        self._note(sync_batches(self._deployment, self._session, self._entity, batches, target))
        if self._failures and not force:
            examples = "".join(
                f"\n  id {key}: {reason:.300}" for key, reason in list(self._failures.items())[:5]
            )
            raise Unverified(
                f"Not swapping: {target} lacks documents, so {self._entity.index} stays as it is. "
                f"Mend them or the mapping, or add --force. Among them:{examples}"
            )

    def _swap(
        self,
        live: IndexState | None,
        target: str,
        previous: str | None,
        aliases: dict[str, Any],
        *,
        is_rollback: bool = False,
    ) -> RebuildReport:
        entity = self._entity
        self._step("swapping to", target)
        self._indexes.record(
            self._indexes.require(target),
            **succession_record(self._session, entity, live),
            previous=previous,
            is_rolled_back_to=is_rollback,
        )
        self._indexes.refresh(target)
        self._lock.confirm()
        self._generations.swap(entity.index, live, target, aliases)
        self._step("finishing", target)
        self._replay(target)
        insert_rows(self._session, rows_for_ids(entity.name, DIRECT, self._failures))
        self._triggers.drop_outdated()
        self._lock.confirm()
        end_rebuild(self._session, entity.name, queue_leftovers=True)
        return self._report(target, previous)

    def _report(self, target: str, previous: str | None) -> RebuildReport:
        documents, seconds = self._indexes.count(target), round(time.monotonic() - self._started, 3)
        return RebuildReport(self._entity.index, target, previous, documents, self._failures, seconds)
