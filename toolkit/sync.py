"""Version, build, push: the one path by which every command writes to the index."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from toolkit.background import in_background
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.building import Built
from toolkit.documents.entity import Entity
from toolkit.documents.ids import Id, chunked
from toolkit.documents.values import encode_json
from toolkit.errors import Outage, ToolkitError
from toolkit.outbox.rebuilds import Rebuild, leave_for_replay
from toolkit.outbox.rows import DIRECT, OutboxRow
from toolkit.outbox.versions import versioned_snapshot
from toolkit.ownership import Ownership
from toolkit.patience import Patience, Superseded
from toolkit.search.bulk import Push, Pushed
from toolkit.search.indexes import IndexState

BATCH_IDS = 4000
"""Large, so that rows which many documents share are fetched less often. Entity.build bounds the bytes."""

_SENDERS = 2
_MAX_REBUILDS_OF_A_BATCH = 4
_SLOW_SECONDS = 2
# Following a version this high would leave the counter no room; the engine stops at 2^63.
_HIGHEST_VERSION_TO_FOLLOW = 2**62


@dataclass
class Outcome:
    """What became of some of the ids that were asked for."""

    done: list[Id] = field(default_factory=list)
    failed: dict[Id, str] = field(default_factory=dict)
    deleted: int = 0
    """How many of `done` have no document."""


@dataclass(frozen=True)
class _Request:
    ids: Sequence[Id]
    attempt: int = 0
    above: int = 0
    outbid: frozenset[Id] = frozenset()
    """Documents whose stored version this request has already been raised above."""


class _Requests:
    """The batches that were asked for, behind any that must be built again."""

    def __init__(self, batches: Iterable[Sequence[Id]]) -> None:
        self._fresh = map(_Request, batches)
        self.again: deque[_Request] = deque()
        self.is_source_broken = False
        """A generator that has raised looks exhausted, so carrying on would pass for having finished."""

    def take(self, entity: Entity) -> _Request | None:
        try:
            request = self.again.popleft() if self.again else next(self._fresh, None)
        except Outage:
            self.is_source_broken = True
            raise
        if request is None:
            return None
        head, rest = entity.split(request.ids)
        if rest:
            self.again.appendleft(replace(request, ids=rest))
        return replace(request, ids=head)


@dataclass(frozen=True)
class _Batch:
    request: _Request
    built: Built
    version: int
    built_at: float
    expires_at: float
    """After this, a tombstone that ought to stop one of its writes may be gone."""
    index_name: str
    rebuild: Rebuild | None
    can_write_rebuild: bool


_Sent = tuple[Pushed, Pushed | None]


class Syncer:
    """Makes the index equal to the database for given ids of one entity."""

    def __init__(
        self,
        deployment: Deployment,
        session: Session,
        entity: Entity,
        *,
        only_index: str | None = None,
        patience: int = 10,
    ) -> None:
        """`only_index` replaces the usual targets. `patience` is how often to wait for a busy engine."""
        self._deployment = deployment
        self._session = session
        self._entity = entity
        self._only_index = only_index
        self._patience = patience
        self._senders = threading.Semaphore(_SENDERS)

    def sync(self, batches: Iterable[Sequence[Id]]) -> Iterator[Outcome]:
        """Builds each batch while earlier ones are sent.

        After an outage that outlasts the deployment's patience, what was already sent is still reported, and then
        the outage is raised.
        """
        requests = _Requests(batches)
        patience = Patience(self._session, self._deployment.outage_seconds)
        while True:
            try:
                for outcome in self._pipeline(requests):
                    if outcome.done or outcome.failed:
                        patience.made_headway()
                    yield outcome
                return
            except Outage as outage:
                if requests.is_source_broken:
                    raise
                patience.wait_out(outage)

    def _pipeline(self, requests: _Requests) -> Iterator[Outcome]:
        """Whatever an outage leaves unfinished is put back."""
        again = requests.again
        in_flight: deque[tuple[_Batch, Future[_Sent]]] = deque()
        trouble: ToolkitError | None = None
        while True:
            in_hand = None
            try:
                in_hand = None if trouble else requests.take(self._entity)
                has_built = in_hand is not None
                if in_hand:
                    batch = self._build(in_hand, again)
                    in_flight.append((batch, in_background(self._send, batch)))
                if not in_flight:
                    break
                if not has_built or len(in_flight) > _SENDERS or in_flight[0][1].done():
                    batch, sending = in_flight.popleft()
                    in_hand = batch.request
                    pushed, mirrored = sending.result()
                    yield self._conclude(batch, pushed, mirrored, again)
                    trouble = trouble or pushed.outage
            except ToolkitError as error:
                if in_hand:
                    again.append(in_hand)
                trouble = trouble or error
        if trouble:
            raise trouble

    def live_index(self) -> IndexState:
        """The index behind the read name, if this definition may write to it."""
        return self._live_index(Ownership(self._deployment, self._session))

    def _live_index(self, ownership: Ownership) -> IndexState:
        indexes, entity = self._deployment.indexes, self._entity
        state = indexes.require(entity.index)
        ownership.require(state)
        if entity.definition.hash in state.replaces:
            raise Superseded(
                f"{state.name} was filled from a later definition of {entity.name} than the one in "
                f"{self._deployment.config.path}. Deploy that config here, or run `toolkit rebuild`."
            )
        indexes.make_writable(state)
        return state

    def share_cascades(self, lazy_rows: Sequence[OutboxRow]) -> Callable[[str], bool]:
        """Call before resolving them, so that a rebuild with another tree is given them too.

        That tree may lead from the same rows to other documents, or read tables that this one does not.
        The result tells whether such a table belongs to another definition, rather than being a mistake.
        """
        _, rebuild = self._targets()
        is_shared = (
            rebuild is not None
            and rebuild.definition != self._entity.definition.hash
            and leave_for_replay(self._session, rebuild, {row.signal for row in lazy_rows})
        )
        # Raises if that rebuild has been swapped in, whether or not it had ended by now.
        of_others = set(self.live_index().tables).difference(self._entity.tables)
        return lambda table: is_shared or table in of_others

    def _build(self, request: _Request, again: deque[_Request]) -> _Batch:
        if request.attempt > _MAX_REBUILDS_OF_A_BATCH:
            raise Outage("Batches keep outliving half of search.gc_deletes before they land. Raise it.")
        entity, session = self._entity, self._session
        built_at = time.time()
        expires_at = built_at + self._deployment.config.search.gc_deletes / 2
        with versioned_snapshot(session, request.above) as version:
            index_name, rebuild = self._targets()
            built = entity.build(session, request.ids)
        if built.postponed:
            again.appendleft(replace(request, ids=built.postponed))
            request = replace(request, ids=built.without_postponed(request.ids))
        if rebuild and rebuild.index_name == index_name:
            rebuild = None
        same_definition = rebuild is not None and rebuild.definition == entity.definition.hash
        return _Batch(request, built, version, built_at, expires_at, index_name, rebuild, same_definition)

    def _targets(self) -> tuple[str, Rebuild | None]:
        """The index to write to, and any rebuild that must be served too."""
        ownership = Ownership(self._deployment, self._session)
        if self._only_index:
            ownership.require(self._deployment.indexes.require(self._only_index))
            return self._only_index, None
        # Read after the snapshot opened: if that shows no rebuild, any swap is already visible here.
        live = self._live_index(ownership)
        return live.name, ownership.trusted_rebuild(self._entity.name, self._entity.index, live)

    def _send(self, batch: _Batch) -> _Sent:
        def push(index_name: str, patience: int) -> Pushed:
            # An expired batch is not sent; _conclude sees that it has expired and builds it again.
            sources = batch.built.sources if time.time() < batch.expires_at else {}
            return Push(self._deployment.search, index_name, sources, batch.version).run(patience)

        with self._senders:
            # The rebuild's index first, so that no document steps back when the alias moves to it.
            mirrored = (
                push(batch.rebuild.index_name, 0) if batch.rebuild and batch.can_write_rebuild else None
            )
            return push(batch.index_name, self._patience), mirrored

    def _conclude(
        self, batch: _Batch, pushed: Pushed, mirrored: Pushed | None, again: deque[_Request]
    ) -> Outcome:
        request, built = batch.request, batch.built
        if time.time() >= batch.expires_at or not self._hand_over_to_rebuild(batch, mirrored):
            # In halves, in case its size is why it took so long.
            for half in chunked(request.ids, math.ceil(len(request.ids) / 2)):
                again.append(_Request(half, request.attempt + 1))
            return Outcome()
        revived = self._revived(batch, [*pushed.created, *(mirrored.created if mirrored else ())])
        failed = built.failed | pushed.rejected
        # A stored version at or above ours is normally a later build, but a wrong clock or a restored backup
        # leaves one too. So go above it once; whatever beats that was built since.
        unproven = {}
        for document_id, stored in pushed.conflicts.items():
            if stored > _HIGHEST_VERSION_TO_FOLLOW:
                failed[document_id] = f"another writer stored it under version {stored}; rebuild the index"
            elif document_id not in request.outbid:
                unproven[document_id] = stored
        outcome, to_rebuild, unsent = Outcome(), [], []
        for asked in request.ids:
            stored_id = built.stored_ids.get(asked, asked)
            if asked in pushed.unsent or stored_id in pushed.unsent:
                unsent.append(asked)
            elif reason := failed.get(stored_id) or failed.get(asked):
                outcome.failed[asked] = reason
            elif asked in unproven or stored_id in unproven or stored_id in revived:
                to_rebuild.append(asked)
            else:
                outcome.done.append(asked)
                outcome.deleted += built.sources[stored_id] is None
        if unsent:
            again.append(replace(request, ids=unsent))
        if to_rebuild:
            outbid = request.outbid.union(unproven)
            again.append(_Request(to_rebuild, request.attempt + 1, max(unproven.values(), default=0), outbid))
        return outcome

    def _revived(self, batch: _Batch, created: list[Id]) -> set[Id]:
        """Documents that the batch has put into the index, and that have been deleted since it was built.

        A tombstone should have stopped them, but the engine forgets those when a shard is reopened or moved.
        """
        entity, session = self._entity, self._session
        if not created:
            return set()
        with session.snapshot():
            if entity.has_own_builder and time.time() - batch.built_at > _SLOW_SECONDS:
                parts = (built.sources for _, built in entity.build_all(session, [created]))
                return {each for sources in parts for each, source in sources.items() if source is None}
            return set(created).difference(entity.spellings(session, created, entity.root.where_sql).values())

    def _hand_over_to_rebuild(self, batch: _Batch, mirrored: Pushed | None) -> bool:
        """Leave the rebuild whatever did not reach its index. False if it ended before it could be told."""
        if batch.rebuild is None:
            return True
        missed: list[Id] = list(batch.request.ids)
        if mirrored:
            missed = [*batch.built.failed, *mirrored.rejected, *mirrored.unsent, *mirrored.conflicts]
        signal = (DIRECT, encode_json(missed).decode(), None)
        return not missed or leave_for_replay(self._session, batch.rebuild, [signal])
