"""Work through one entity type's share of a claim, and settle every row of it."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

from toolkit.capture.inventory import recorded_triggers
from toolkit.database.failures import Cause, DatabaseOutage, QueryError
from toolkit.database.server import blocked_table
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.errors import BadRow, BrokenEntity, ConfigError, Outage, UnreadTable
from toolkit.outbox.notes import failure_note
from toolkit.outbox.queue.settle import Settler
from toolkit.outbox.rows import DIRECT, MISSED, Cascade, OutboxRow, interpret
from toolkit.outbox.verification import raise_doubt
from toolkit.poller.activity import Activity
from toolkit.poller.crew import Job, Reader
from toolkit.poller.expansion import Merged, expand, merge_waiting
from toolkit.poller.rehearsal import kills_its_process
from toolkit.sync.mirror import OtherDefinitions, share_cascades
from toolkit.sync.pipeline import Syncer

log = logging.getLogger(__name__)

# Far less than a backfill takes, so that even a small cycle overlaps building with sending.
_BATCH_IDS = 500
_PATIENCE = 2
_CRASHES_BEFORE_REHEARSAL = 5
_SIGNALS_SHARED_AT_ONCE = 2000


@dataclass
class Group:
    """Outcomes stay inside a group, because an id names a document only together with its entity type."""

    name: str
    rows: Sequence[OutboxRow]
    deployment: Deployment
    settler: Settler
    activity: Activity
    _unsettled: set[int] = field(init=False)

    def __post_init__(self) -> None:
        self._unsettled = {row.id for row in self.rows}

    def as_job(self, *, is_alone: bool) -> Job:
        return Job(
            self.name,
            self.process,
            [row.id for row in self.rows],
            made_headway=lambda: len(self._unsettled) < len(self.rows),
            has_cascades=any(row.event_type != DIRECT for row in self.rows),
            is_alone=is_alone,
        )

    def process(self, reader: Reader) -> None:
        """Raises Outage after releasing the unfinished rows, or ConfigError after leaving them."""
        try:
            self._process(reader())
        except Outage:
            self.settler.release(self._unsettled)
            raise
        except ConfigError as error:
            self.settler.leave_for_watchdog(self._unsettled, str(error))
            raise

    def _process(self, session: Session) -> None:
        self._note_missed_writes(session)
        self._park_killers()
        entity = self.deployment.registry.entity(self.name, session)
        syncer = Syncer(self.deployment, session, entity, patience=_PATIENCE)
        rows = [row for row in self.rows if row.id in self._unsettled]
        lazy_rows = [row for row in rows if row.is_lazy]
        with naming_blocked_table(session, entity):
            others = share_cascades(self.deployment, session, entity, lazy_rows)
            with_ids, cascades = self._interpret(rows, entity, others)
            # Documents before cascades, so that an edit does not wait for a wide one to be resolved.
            self._sync(syncer, with_ids)
            for table, claimed in cascades.items():
                merged = merge_waiting(session, entity, next(iter(claimed)), table)
                for some in chunked(merged.cascades, _SIGNALS_SHARED_AT_ONCE):
                    share_cascades(self.deployment, session, entity, some)
                self._doubt_bare_deletes(session, entity, (claimed | merged.cascades).values())
                self._expand(session, entity, claimed, merged)

    def _note_missed_writes(self, session: Session) -> None:
        """Before the entity is planned, since whatever broke its trigger may have broken it too."""
        missed = [row.id for row in self.rows if row.event_type == MISSED]
        if missed and self.name in self.deployment.config.entity:
            raise_doubt(session, self.name, "A trigger met an error, and let a write go by with no signal.")
            self._complete(missed)

    def _interpret(
        self, rows: Sequence[OutboxRow], entity: Entity, others: OtherDefinitions
    ) -> tuple[dict[OutboxRow, list[Id]], dict[str, dict[OutboxRow, Cascade]]]:
        with_ids: dict[OutboxRow, list[Id]] = {}
        cascades: dict[str, dict[OutboxRow, Cascade]] = defaultdict(dict)
        for row in rows:
            try:
                meaning = interpret(row, entity)
            except BadRow as error:
                if isinstance(error, UnreadTable) and others.may_read(error.table):
                    with_ids[row] = []
                else:
                    self._park(row, str(error), spend_attempt=False)
                continue
            if isinstance(meaning, Cascade):
                cascades[meaning.table][row] = meaning
            else:
                with_ids[row] = meaning
        return with_ids, cascades

    def _park_killers(self) -> None:
        for row in self.rows:
            is_suspect = row.crashes >= _CRASHES_BEFORE_REHEARSAL
            if is_suspect and kills_its_process(self.deployment.config, self.name, row):
                note = f"Workers that died while holding this row: {row.crashes}. Working on it kills the process."
                self._park(row, note, spend_attempt=False)

    def _doubt_bare_deletes(self, session: Session, entity: Entity, cascades: Iterable[Cascade]) -> None:
        """Triggers signal whatever a delete unlinks. A hand-written row does not, so only the audit can find it."""
        for table, changed, is_bare_delete in cascades:
            if is_bare_delete and entity.resolver.may_have_lost_links(table, changed[0]):
                if not recorded_triggers(session):
                    reason = f"A delete from {table} was queued without the documents that held the row."
                    raise_doubt(session, entity.name, reason)
                return

    def _sync(self, syncer: Syncer, with_ids: dict[OutboxRow, list[Id]]) -> None:
        done: set[Id] = set()
        failed: dict[Id, str] = {}
        edited = dict.fromkeys(
            each for row, ids in with_ids.items() if row.event_type == DIRECT for each in ids
        )
        rest = dict.fromkeys(each for ids in with_ids.values() for each in ids if each not in edited)
        # An edit is on its way while a cascade's documents are still being built.
        batches = chain(_even_batches(edited), _even_batches(rest))
        try:
            for outcome in syncer.sync(batches):
                done.update(outcome.done)
                failed.update(outcome.failed)
                self.activity.add_documents(self.name, len(outcome.done) - outcome.deleted, outcome.deleted)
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
        self._complete(complete)

    def _complete(self, row_ids: list[int]) -> None:
        self.settler.complete(row_ids)
        self._unsettled.difference_update(row_ids)
        self.activity.add(rows_done=len(row_ids))

    def _expand(
        self, session: Session, entity: Entity, claimed: dict[OutboxRow, Cascade], merged: Merged
    ) -> None:
        try:
            self.activity.add(rows_expanded=expand(session, self.settler, entity, claimed, merged))
        except QueryError as error:
            if error.is_about_schema:
                raise BrokenEntity(f"entity.{entity.name}: {error.server_message}.") from None
            for row, cascade in claimed.items():
                if len(claimed) > 1 or merged.cascades:
                    self._expand(session, entity, {row: cascade}, Merged())
                else:
                    self._spend_attempt(row, f"Cannot resolve the cascade: {error.server_message}.")
            return
        self._unsettled.difference_update(row.id for row in claimed)

    def _spend_attempt(self, row: OutboxRow, note: str) -> None:
        delays = self.deployment.config.poller.retry_delays
        if row.retry_count >= len(delays):
            self._park(row, note, spend_attempt=True)
            return
        self.settler.retry_later([row.id], delays[row.retry_count], note)
        self._unsettled.discard(row.id)
        self.activity.add(rows_retrying=1)
        log.warning("%s: row %d retries in %gs: %.300s", self.name, row.id, delays[row.retry_count], note)

    def _park(self, row: OutboxRow, note: str, *, spend_attempt: bool) -> None:
        self.settler.park([row.id], note, spend_attempt=spend_attempt)
        self._unsettled.discard(row.id)
        self.activity.add(rows_parked=1)
        log.error("%s: row %d is parked (see `toolkit deadletters`): %.300s", self.name, row.id, note)


def _even_batches(ids: Collection[Id]) -> Iterator[list[Id]]:
    batches = max(round(len(ids) / _BATCH_IDS), 1)
    return chunked(ids, math.ceil(len(ids) / batches))


@contextmanager
def naming_blocked_table(session: Session, entity: Entity) -> Iterator[None]:
    try:
        yield
    except DatabaseOutage as outage:
        table = blocked_table(session, entity.tables) if outage.cause is Cause.LOCK_WAIT else None
        if table:
            raise Outage(
                f"The table {table} is locked, or an ALTER on it is waiting for a long transaction. "
                f"See {session.dialect.activity_view}."
            ) from None
        raise
