"""Work through one entity type's share of a claim, and settle every row of it."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain

from toolkit.capture.inventory import recorded_triggers
from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.ids import Id, chunked
from toolkit.documents.resolver import ChangedRow
from toolkit.errors import BadRow, BrokenEntity, ConfigError, Outage, UnreadTable
from toolkit.outbox.notes import failure_note
from toolkit.outbox.rows import Cascade, OutboxRow, interpret, rows_for_ids
from toolkit.outbox.settle import Settler
from toolkit.outbox.verification import raise_doubt
from toolkit.outbox.versions import versioned_snapshot
from toolkit.sync import Syncer

log = logging.getLogger(__name__)

# Far less than a backfill takes, so that even a small cycle overlaps building with sending.
_BATCH_IDS = 500
_PATIENCE = 2


@dataclass
class Tally:
    """What a poller has done so far."""

    cycles: int = 0
    rows_done: int = 0
    rows_expanded: int = 0
    rows_retrying: int = 0
    rows_parked: int = 0
    documents_indexed: int = 0
    documents_deleted: int = 0


@dataclass
class Group:
    """Outcomes stay inside a group, because an id names a document only together with its entity type."""

    name: str
    rows: Sequence[OutboxRow]
    deployment: Deployment
    reader: Callable[[], Session]
    settler: Settler
    tally: Tally
    _unsettled: set[int] = field(init=False)

    def __post_init__(self) -> None:
        self._unsettled = {row.id for row in self.rows}

    @property
    def made_headway(self) -> bool:
        return len(self._unsettled) < len(self.rows)

    def process(self) -> None:
        """Raises Outage after releasing the unfinished rows, or ConfigError after leaving them."""
        try:
            entity = self.deployment.registry.entity(self.name, self.reader())
            syncer = Syncer(self.deployment, self.reader(), entity, patience=_PATIENCE)
            lazy_rows = [row for row in self.rows if row.is_lazy]
            is_anothers = syncer.share_cascades(lazy_rows) if lazy_rows else lambda table: False
            with_ids, cascades = self._interpret(entity, is_anothers)
            # Documents before cascades, so that an edit does not wait for a wide one to be resolved.
            self._sync(syncer, with_ids)
            for table, changes in cascades.items():
                self._expand(entity, table, changes)
        except Outage:
            self.settler.release(self._unsettled)
            raise
        except ConfigError as error:
            self.settler.leave_for_watchdog(self._unsettled, str(error))
            raise

    def _interpret(
        self, entity: Entity, is_anothers: Callable[[str], bool]
    ) -> tuple[dict[OutboxRow, list[Id]], dict[str, dict[OutboxRow, ChangedRow]]]:
        with_ids: dict[OutboxRow, list[Id]] = {}
        cascades: dict[str, dict[OutboxRow, ChangedRow]] = defaultdict(dict)
        unlinked: set[str] = set()
        for row in self.rows:
            try:
                meaning = interpret(row, entity)
            except BadRow as error:
                if isinstance(error, UnreadTable) and is_anothers(error.table):
                    with_ids[row] = []
                else:
                    self._park(row, str(error), spend_attempt=False)
                continue
            if isinstance(meaning, Cascade):
                if meaning.is_bare_delete and entity.resolver.may_have_lost_links(
                    meaning.table, meaning.changed
                ):
                    unlinked.add(meaning.table)
                cascades[meaning.table][row] = meaning.changed
            else:
                with_ids[row] = meaning
        # Triggers signal whatever a delete unlinks. A hand-written row does not, so only the audit can find it.
        if unlinked and not recorded_triggers(self.reader()):
            reason = f"A delete from {min(unlinked)} was queued without the documents that held the row."
            raise_doubt(self.reader(), entity.name, reason)
        return with_ids, cascades

    def _sync(self, syncer: Syncer, with_ids: dict[OutboxRow, list[Id]]) -> None:
        done: set[Id] = set()
        failed: dict[Id, str] = {}
        batches = _even_batches(dict.fromkeys(chain.from_iterable(with_ids.values())))
        try:
            for outcome in syncer.sync(batches):
                done.update(outcome.done)
                failed.update(outcome.failed)
                self.tally.documents_indexed += len(outcome.done) - outcome.deleted
                self.tally.documents_deleted += outcome.deleted
        except Outage:
            self._settle(with_ids, done, failed)
            raise
        self._settle(with_ids, done, failed)

    def _settle(self, with_ids: dict[OutboxRow, list[Id]], done: set[Id], failed: dict[Id, str]) -> None:
        """A row with an id that is neither done nor failed met an outage, and spends no attempt."""
        complete = []
        for row, ids in with_ids.items():
            if done.issuperset(ids):
                complete.append(row.id)
            elif all(document_id in done or document_id in failed for document_id in ids):
                self._spend_attempt(row, failure_note({key: failed[key] for key in ids if key in failed}))
        self.settler.complete(complete)
        self._unsettled.difference_update(complete)
        self.tally.rows_done += len(complete)

    def _expand(self, entity: Entity, table: str, changes: dict[OutboxRow, ChangedRow]) -> None:
        """All of a table's lazy rows expand together: each was claimed before the resolver reads anything."""
        distinct = set(changes.values())
        first = next(iter(changes))
        metadata = _child_metadata(first, len(distinct))
        parents, reader = [row.id for row in changes], self.reader()
        try:
            with versioned_snapshot(reader), closing(entity.resolver.resolve(reader, table, distinct)) as ids:
                self.settler.expand(parents, rows_for_ids(entity.name, first.event_type, ids, metadata))
        except QueryError as error:
            if error.is_about_schema:
                raise BrokenEntity(f"entity.{entity.name}: {error.server_message}.") from None
            for row, changed in changes.items():
                if len(distinct) > 1:
                    self._expand(entity, table, {row: changed})
                else:
                    self._spend_attempt(row, f"Cannot resolve the cascade: {error.server_message}.")
            return
        self._unsettled.difference_update(parents)
        self.tally.rows_expanded += len(parents)

    def _spend_attempt(self, row: OutboxRow, note: str) -> None:
        delays = self.deployment.config.poller.retry_delays
        if row.retry_count >= len(delays):
            self._park(row, note, spend_attempt=True)
            return
        self.settler.retry_later([row.id], delays[row.retry_count], note)
        self._unsettled.discard(row.id)
        self.tally.rows_retrying += 1
        log.warning("%s: row %d retries in %gs: %.300s", self.name, row.id, delays[row.retry_count], note)

    def _park(self, row: OutboxRow, note: str, *, spend_attempt: bool) -> None:
        self.settler.park([row.id], note, spend_attempt=spend_attempt)
        self._unsettled.discard(row.id)
        self.tally.rows_parked += 1
        log.error("%s: row %d is parked (see `toolkit deadletters`): %.300s", self.name, row.id, note)


def _even_batches(ids: Collection[Id]) -> Iterator[list[Id]]:
    """A few edits beside one cascade row stay a single request."""
    batches = max(round(len(ids) / _BATCH_IDS), 1)
    return chunked(ids, math.ceil(len(ids) / batches))


def _child_metadata(parent: OutboxRow, changed_rows: int) -> dict[str, object]:
    inherited: dict[str, object] = json.loads(parent.metadata or "{}")
    return inherited if changed_rows == 1 else inherited | {"merged": changed_rows}
