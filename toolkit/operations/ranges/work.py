"""One share of a job, and what comes of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence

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


Job = Callable[[Deployment, Session, Entity, Iterable[Sequence[Id]]], Iterator[Result]]
"""A module-level function, or a partial of one, so that it can be sent to another process."""


def unwatched(documents: int) -> None:
    """An Advance for work that shows no progress."""


def do_part(
    job: Job,
    deployment: Deployment,
    session: Session,
    entity: Entity,
    part: Part,
    advance: Advance = unwatched,
) -> Result:
    if isinstance(part, KeyRange):
        batches = entity.keys.pages(session, BATCH_IDS, part, outage_seconds=deployment.outage_seconds)
    else:
        batches = chunked(part, BATCH_IDS)
    whole = Result()
    for result in job(deployment, session, entity, batches):
        whole.documents += result.documents
        whole.indexed += result.indexed
        whole.failures += result.failures
        whole.suspects += result.suspects
        advance(result.documents)
    return whole
