"""One share of a job, and what comes of it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.documents.read.keys import KeyRange
from toolkit.sync.pipeline import BATCH_IDS

Part = KeyRange | list[Id]
Advance = Callable[[int], None]
"""It is told how many more documents have been dealt with."""


class Result(msgspec.Struct, omit_defaults=True):
    documents: int = 0
    indexed: int = 0
    failures: list[tuple[Id, str]] = []
    suspects: list[tuple[Id, int | None]] = []
    """Documents that seemed to differ, with the version that the index held."""

    def add(self, other: Result) -> None:
        self.documents += other.documents
        self.indexed += other.indexed
        self.failures += other.failures
        self.suspects += other.suspects


Step = tuple[Sequence[Id], Result]
"""Some ids of one batch, and what came of them."""
Job = Callable[[Deployment, Session, Entity, Iterable[Sequence[Id]]], Iterator[Step]]
"""A module-level function, or a partial of one, so that it can be sent to another process."""


@dataclass
class _BegunPart:
    part: Part
    result: Result = field(default_factory=Result)
    ids_in_hand: set[Id] = field(default_factory=set)


def unwatched(documents: int) -> None:
    """An Advance for work that shows no progress."""


def do_parts(
    job: Job,
    deployment: Deployment,
    session: Session,
    entity: Entity,
    parts: Iterable[Part],
    advance: Advance = unwatched,
) -> Iterator[tuple[Part, Result]]:
    """Gives each part once it is finished. One job runs through them all, so the engine never waits between two."""
    begun: deque[_BegunPart] = deque()

    def batches() -> Iterator[Sequence[Id]]:
        for latest in map(_BegunPart, parts):
            begun.append(latest)
            for ids in _batches_of(latest.part, deployment, session, entity):
                latest.ids_in_hand.update(ids)
                yield ids

    for ids, result in job(deployment, session, entity, batches()):
        owner = next((each for each in begun if not each.ids_in_hand.isdisjoint(ids)), begun[-1])
        owner.ids_in_hand.difference_update(ids)
        owner.result.add(result)
        advance(result.documents)
        # The latest part may have batches still to be read.
        while len(begun) > 1 and not begun[0].ids_in_hand:
            finished = begun.popleft()
            yield finished.part, finished.result
    yield from ((each.part, each.result) for each in begun)


def do_part(job: Job, deployment: Deployment, session: Session, entity: Entity, part: Part) -> Result:
    ((_, result),) = do_parts(job, deployment, session, entity, [part])
    return result


def _batches_of(
    part: Part, deployment: Deployment, session: Session, entity: Entity
) -> Iterator[Sequence[Id]]:
    if isinstance(part, KeyRange):
        return entity.keys.pages(session, BATCH_IDS, part, outage_seconds=deployment.outage_seconds)
    return chunked(part, BATCH_IDS)
