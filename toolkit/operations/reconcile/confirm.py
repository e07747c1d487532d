"""The second look, which raises no false alarm under live writes.

One snapshot gives both the document and the outbox. If no unfinished row names the document there, the index
had to equal it at that moment. What the index then held is known if it had one version before and after.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.operations.reconcile.compare import Suspects
from toolkit.operations.reconcile.coverage import Cover, covers
from toolkit.operations.reconcile.difference import Difference, difference
from toolkit.outbox.versions import read_version
from toolkit.search.client import SearchClient
from toolkit.search.reading import fetch
from toolkit.sync.pipeline import BATCH_IDS

_MOST_LOOKS = 6
# An absent document has no version: it may have come and gone between two fetches.
_LOOKS_FOR_AN_ABSENCE = 3


class Confirmed(NamedTuple):
    id: Id
    difference: Difference
    cover: Cover


Look = Callable[[list[Id]], list[tuple[Confirmed, int | None]]]
"""Those of the ids that differ in one snapshot, each with the version that the index holds after it has opened."""


def confirm(
    client: SearchClient, index: str, session: Session, entity: Entity, suspects: Suspects, max_lag: float
) -> Iterator[Confirmed]:
    return look_until_steady(
        session, suspects, lambda ids: _look(client, index, session, entity, ids, max_lag)
    )


def look_until_steady(session: Session, suspects: Suspects, look: Look) -> Iterator[Confirmed]:
    versions = dict(suspects)
    steady_looks = dict.fromkeys(suspects, 0)
    for looks_left in reversed(range(_MOST_LOOKS)):
        if not versions:
            return
        # Every writer raises the counter before it builds.
        writes_before = read_version(session)
        seen = look(list(versions))
        was_quiet = read_version(session) == writes_before
        earlier, versions = versions, {}
        for found, version in seen:
            steady_looks[found.id] = steady_looks[found.id] + 1 if version == earlier[found.id] else 0
            needed = _LOOKS_FOR_AN_ABSENCE if version is None and not was_quiet else 1
            if found.cover >= Cover.IN_FLIGHT or steady_looks[found.id] >= needed:
                yield found
            elif looks_left:
                versions[found.id] = version
            else:
                # It was written again at every look, so its changes are arriving.
                yield found._replace(cover=Cover.IN_FLIGHT)


def _look(
    client: SearchClient, index: str, session: Session, entity: Entity, ids: list[Id], max_lag: float
) -> list[tuple[Confirmed, int | None]]:
    differing = {}
    with session.snapshot():
        for batch, built in entity.build_all(session, chunked(ids, BATCH_IDS)):
            for each, stored in zip(batch, fetch(client, index, batch), strict=True):
                found = difference(built, each, stored.source)
                if found:
                    differing[each] = found, stored.version
        cover = covers(session, entity, differing, max_lag) if differing else {}
    return [(Confirmed(each, found, cover[each]), version) for each, (found, version) in differing.items()]
