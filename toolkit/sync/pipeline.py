"""Build each batch under a new version while earlier ones are sent."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import NamedTuple

from toolkit.background import in_background
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.built import Built
from toolkit.documents.model.ids import Id
from toolkit.errors import Outage, ToolkitError
from toolkit.outbox.rebuilds import Rebuild
from toolkit.outbox.sweeps import begin_sweeping
from toolkit.outbox.versions import versioned_snapshot
from toolkit.patience import Patience
from toolkit.search.bulk import Push
from toolkit.search.verdicts import Pushed
from toolkit.sync.conflicts import Outcome, Request, conclude, start_over
from toolkit.sync.embedding import Embedding, Unembedded
from toolkit.sync.fencing import expiry, find_targets, revived_documents
from toolkit.sync.mirror import hand_over, has_same_definition

BATCH_IDS = 4000
"""Large, so that rows which many documents share are fetched less often. Entity.build bounds the bytes."""

_SENDERS = 2
_MAX_REBUILDS_OF_A_BATCH = 4


class _Requests:
    """The batches that were asked for, behind any that must be built again."""

    def __init__(self, batches: Iterable[Sequence[Id]]) -> None:
        self._fresh = map(Request, batches)
        self.again: deque[Request] = deque()
        self.is_source_broken = False
        """A generator that has raised looks exhausted, so carrying on would pass for having finished."""

    def take(self, entity: Entity) -> Request | None:
        try:
            request = self.again.popleft() if self.again else next(self._fresh, None)
        except Outage:
            self.is_source_broken = True
            raise
        if request is None:
            return None
        head, rest = entity.batch_size.split(request.ids)
        if rest:
            self.again.appendleft(replace(request, ids=rest))
        return replace(request, ids=head)


@dataclass(frozen=True)
class _Batch:
    request: Request
    built: Built
    version: int
    built_at: float
    expires_at: float
    index_name: str
    rebuild: Rebuild | None
    unembedded: Unembedded


class _Sent(NamedTuple):
    pushed: Pushed
    mirrored: Pushed | None
    landed_at: float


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
        in_flight: dict[Future[_Sent], _Batch] = {}
        trouble: ToolkitError | None = None
        while True:
            in_hand = None
            try:
                in_hand = None if trouble else requests.take(self._entity)
                has_built = in_hand is not None
                if in_hand:
                    with self._entity.turn:
                        batch = self._build(in_hand, again)
                    in_flight[in_background(self._send, batch)] = batch
                if not in_flight:
                    break
                if not has_built or len(in_flight) > _SENDERS:
                    # Not the oldest: the engine may keep one request for seconds, to write out a segment.
                    wait(in_flight, return_when=FIRST_COMPLETED)
                sending = next(filter(Future.done, in_flight), None)
                if sending:
                    batch = in_flight.pop(sending)
                    in_hand = batch.request
                    sent = sending.result()
                    outcome, following = self._conclude(batch, sent)
                    again.extend(following)
                    yield outcome
                    trouble = trouble or sent.pushed.outage
            except ToolkitError as error:
                if in_hand:
                    again.append(in_hand)
                trouble = trouble or error
        if trouble:
            raise trouble

    def _build(self, request: Request, again: deque[Request]) -> _Batch:
        if request.attempt > _MAX_REBUILDS_OF_A_BATCH:
            raise Outage("Batches keep outliving half of search.gc_deletes before they land. Raise it.")
        entity, session = self._entity, self._session
        built_at = time.time()
        begin_sweeping(session, entity)
        with versioned_snapshot(session, request.above) as version:
            index_name, rebuild = find_targets(self._deployment, session, entity, self._only_index)
            built = entity.build(session, request.ids)
        unembedded = (
            Embedding(self._deployment, entity, built, index_name).run() if entity.vectors else Unembedded()
        )
        if unembedded.ids and not unembedded.outage:
            built.postponed += [
                each for each in request.ids if built.stored_ids.get(each, each) in unembedded.ids
            ]
            unembedded = Unembedded()
        if built.postponed:
            again.appendleft(replace(request, ids=built.postponed))
            request = replace(request, ids=built.without_postponed(request.ids))
        if rebuild and rebuild.index_name == index_name:
            # The rebuild has been swapped in, and has yet to say so.
            rebuild = None
        return _Batch(
            request,
            built,
            version,
            built_at,
            expiry(self._deployment, built_at),
            index_name,
            rebuild,
            unembedded,
        )

    def _send(self, batch: _Batch) -> _Sent:
        def push(index_name: str, patience: int) -> Pushed:
            # An expired batch is not sent; _conclude sees that it has expired and builds it again.
            sources = batch.built.sources if time.time() < batch.expires_at else {}
            return Push(self._deployment.search, index_name, sources, batch.version).run(patience)

        with self._senders:
            mirrored = None
            # The rebuild's index goes first, so that no document steps back when the alias moves to it.
            if batch.rebuild and has_same_definition(batch.rebuild, self._entity):
                mirrored = push(batch.rebuild.index_name, 0)
            return _Sent(push(batch.index_name, self._patience), mirrored, time.time())

    def _conclude(self, batch: _Batch, sent: _Sent) -> tuple[Outcome, list[Request]]:
        request, built = batch.request, batch.built
        pushed, mirrored, landed_at = sent
        # The rest of the batch has gone ahead, so an embedder's outage holds up only new text.
        pushed.unsent |= batch.unembedded.ids
        pushed.outage = pushed.outage or batch.unembedded.outage
        if time.time() >= batch.expires_at:
            return Outcome(), start_over(request)
        if batch.rebuild and not hand_over(self._session, batch.rebuild, request.ids, built, mirrored):
            return Outcome(), start_over(request)
        created = pushed.created + mirrored.created if mirrored else pushed.created
        revived = revived_documents(self._session, self._entity, created, landed_at - batch.built_at)
        return conclude(request, built, pushed, revived)
