"""The first look: quick, and apt to suspect a document that is only being written."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Built, Entity
from toolkit.documents.ids import Id
from toolkit.operations.reconcile.difference import difference
from toolkit.search.reading import Stored, fetch

Suspects = dict[Id, int | None]
"""With the version that the index held, or None if it had no such document."""

_FETCHERS = 2


class Compared(NamedTuple):
    documents: int
    suspects: Suspects


def compare_batches(
    deployment: Deployment, session: Session, entity: Entity, batches: Iterable[Sequence[Id]], index: str
) -> Iterator[Compared]:
    """Builds each batch while it and the one before are fetched."""
    waiting: deque[tuple[Sequence[Id], Built, AsyncResult[list[Stored]]]] = deque()
    with ThreadPool(_FETCHERS) as pool:
        for ids in entity.fitted(batches):
            fetching = pool.apply_async(fetch, (deployment.search, index, ids))
            with session.snapshot():
                waiting.append((ids, entity.build(session, ids), fetching))
            if len(waiting) == _FETCHERS:
                yield _compare(*waiting.popleft())
        yield from (_compare(*batch) for batch in waiting)


def _compare(ids: Sequence[Id], built: Built, fetching: AsyncResult[list[Stored]]) -> Compared:
    pairs = zip(ids, fetching.get(), strict=True)
    return Compared(
        len(ids), {each: stored.version for each, stored in pairs if difference(built, each, stored.source)}
    )


def suspected_orphans(
    deployment: Deployment, session: Session, entity: Entity, ids: Sequence[Id], index: str
) -> Suspects:
    """Those that the index holds, though no row that should be indexed has exactly that key."""
    keys = list(filter(entity.is_key, ids))
    rows = set(entity.spellings(session, keys, entity.root.where_sql).values())
    strays = [each for each in ids if each not in rows]
    found = fetch(deployment.search, index, strays) if strays else []
    return {each: stored.version for each, stored in zip(strays, found, strict=True) if stored.source}
