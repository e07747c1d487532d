"""The first look: quick, and apt to suspect a document that is only being written."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial

from toolkit.background import in_background
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.built import Built
from toolkit.documents.model.ids import Id
from toolkit.errors import Outage
from toolkit.operations.ranges.work import Result, Step
from toolkit.operations.reconcile.difference import difference
from toolkit.patience import patiently
from toolkit.search.reading import Stored, fetch, fetch_versions

Suspects = dict[Id, int | None]
"""With the version that the index held, or None if it had no such document."""

_FETCHERS = 2


def compare_batches(
    deployment: Deployment, session: Session, entity: Entity, batches: Iterable[Sequence[Id]], index: str
) -> Iterator[Step]:
    """Builds each batch while the one before is fetched. A batch is fetched only once its size is known."""
    waiting: deque[tuple[Sequence[Id], Built, Future[list[Stored]]]] = deque()

    def build_in_snapshot(ids: Sequence[Id]) -> Built:
        with session.snapshot():
            return entity.build(session, ids)

    def build_patiently(_: Session, ids: Sequence[Id]) -> Built:
        return patiently(session, deployment.outage_seconds, partial(build_in_snapshot, ids))

    def compare(ids: Sequence[Id], built: Built, fetching: Future[list[Stored]]) -> Step:
        try:
            found = fetching.result()
        except Outage:
            if not deployment.outage_seconds:
                raise
            found = patiently(
                session, deployment.outage_seconds, partial(fetch, deployment.search, index, ids)
            )
        pairs = zip(ids, found, strict=True)
        suspects = [
            (each, stored.version) for each, stored in pairs if difference(built, each, stored.source)
        ]
        return ids, Result(len(ids), suspects=suspects)

    for ids, built in entity.build_all(session, batches, build_patiently):
        waiting.append((ids, built, in_background(fetch, deployment.search, index, ids)))
        if len(waiting) > _FETCHERS:
            yield compare(*waiting.popleft())
    yield from (compare(*each) for each in waiting)


def suspected_orphans(
    deployment: Deployment, session: Session, entity: Entity, ids: Sequence[Id], index: str
) -> Suspects:
    """Those that the index holds, though no row that should be indexed has exactly that key."""
    keys = list(filter(entity.is_key, ids))
    rows = set(entity.keys.passing(session, keys))
    strays = [each for each in ids if each not in rows]
    found = fetch_versions(deployment.search, index, strays) if strays else []
    return {each: version for each, version in zip(strays, found, strict=True) if version is not None}
