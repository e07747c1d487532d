"""How far a command has come through one entity's keys. It is kept in the database, for `--resume`."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import msgspec

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.read.keys import KeyRange
from toolkit.errors import ConfigError, ToolkitError
from toolkit.events import announce
from toolkit.operations.ranges.work import Advance, Job, Result
from toolkit.operations.ranges.workers import Workers
from toolkit.operations.standing.verifying import note_start
from toolkit.outbox import fills
from toolkit.outbox.fills import Fill, JobName, Outset
from toolkit.outbox.lock import new_id
from toolkit.patience import patiently
from toolkit.search.indexes import IndexState

log = logging.getLogger(__name__)

# A range with more to report than this stays unfinished, and is done again after an interruption.
_MOST_RESULT_BYTES = 2**20


class Checkpoint:
    def __init__(self, deployment: Deployment, session: Session, entity: Entity, fill: Fill) -> None:
        self._deployment = deployment
        self._session = session
        self._entity = entity
        self._run, self.outset, self.is_done = fill
        self._is_recorded = True
        self._numbers: dict[KeyRange, int] = {}

    @classmethod
    def begin(
        cls,
        deployment: Deployment,
        session: Session,
        entity: Entity,
        job: JobName,
        index: IndexState,
        **notes: Any,
    ) -> Self:
        outset = Outset(
            _definition(entity), note_start(session, entity, index), entity.keys.estimate(session), notes
        )
        fill = Fill(new_id(), outset)
        checkpoint = cls(deployment, session, entity, fill)
        try:
            fills.forget_fill(session, job, entity.name)
            checkpoint._record(partial(fills.save_fill, session, job, entity.name, fill))
        except ToolkitError:
            # A user who may only read still gets a comparison.
            if job != "reconcile":
                raise
            checkpoint._is_recorded = False
        return checkpoint

    @classmethod
    def resume(
        cls, deployment: Deployment, session: Session, entity: Entity, job: JobName, index: IndexState | None
    ) -> Self | None:
        """None if there is nothing to carry on from. `index` is the one that the job would now work on."""
        found = fills.find_fill(session, job, entity.name)
        if found is None:
            return None
        change = None
        if found.outset.definition != _definition(entity):
            change = "its definition or its mapping has changed"
        elif index is None or index.history != found.outset.start.evidence.index:
            change = "its index has been replaced, restored or deleted"
        if found.is_done:
            return None if change else cls(deployment, session, entity, found)
        if change:
            raise ConfigError(
                f"The {job} of {entity.name} cannot be resumed, because {change} since it began. "
                "Run it without --resume."
            )
        fill = Fill(new_id(), found.outset)
        checkpoint = cls(deployment, session, entity, fill)
        checkpoint._record(partial(fills.save_fill, session, job, entity.name, fill, succeeds=found.run))
        return checkpoint

    def results(self, job: Job, workers: Workers, advance: Advance) -> Iterator[Result]:
        """That of every range: first those that were finished before, and then the rest as they are done."""
        ranges = fills.read_ranges(self._session, self._run)
        self._numbers = {keys: number for number, (keys, _) in enumerate(ranges)}
        documents = 0
        for encoded in filter(None, (encoded for _, encoded in ranges)):
            result = msgspec.json.decode(encoded, type=Result)
            documents += result.documents
            advance(result.documents)
            yield result
        if self.is_done:
            return
        if documents:
            log.info("%s: carrying on after %s documents.", self._entity.name, f"{documents:,}")
        parts = self._unfinished(ranges, workers.range_size(self.outset.total))
        for keys, result in workers.run(job, self._deployment, self._session, self._entity, parts, advance):
            assert isinstance(keys, KeyRange)
            encoded = msgspec.json.encode(result).decode()
            if len(encoded) <= _MOST_RESULT_BYTES:
                self._save(keys, result.documents, encoded)
            announce("command.range-finished", self._entity.name)
            yield result

    def mark_done(self) -> None:
        self._record(partial(fills.mark_done, self._session, self._run))

    def _unfinished(self, ranges: list[tuple[KeyRange, str | None]], size: int) -> Iterator[KeyRange]:
        yield from (keys for keys, result in ranges if result is None)
        reached = ranges[-1][0].last if ranges else None
        if ranges and reached is None:
            return
        patience = self._deployment.outage_seconds
        for keys in self._entity.keys.split(
            self._session, size, KeyRange(after=reached), outage_seconds=patience
        ):
            self._numbers[keys] = len(self._numbers)
            self._save(keys)
            yield keys

    def _save(self, keys: KeyRange, documents: int = 0, result: str | None = None) -> None:
        self._record(
            partial(fills.save_range, self._session, self._run, self._numbers[keys], keys, documents, result)
        )

    def _record(self, write: Callable[[], None]) -> None:
        def show_life_and_write() -> None:
            # The lock only tells `status` that the run is alive. An outage may have freed it.
            name = fills.fill_lock_name(self._session, self._run)
            if not self._session.holds_lock(name):
                self._session.take_lock(name)
            write()

        if self._is_recorded:
            patiently(self._session, self._deployment.outage_seconds, show_life_and_write)


def _definition(entity: Entity) -> str:
    mapping = hashlib.sha256(msgspec.json.encode(entity.index_body(), order="sorted")).hexdigest()[:16]
    return f"{entity.definition.hash} {mapping}"
