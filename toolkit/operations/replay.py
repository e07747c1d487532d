"""Apply to the index being rebuilt what other writers could not."""

from collections.abc import Iterable, Iterator

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.ids import Id, chunked
from toolkit.outbox.rebuilds import replay_pages
from toolkit.outbox.rows import OutboxRow, interpret_all
from toolkit.sync import BATCH_IDS, Outcome, Syncer


def replay(deployment: Deployment, session: Session, entity: Entity, index_name: str) -> Iterator[Outcome]:
    syncer = Syncer(deployment, session, entity, only_index=index_name)
    # The resolver streams, so it needs a connection of its own.
    with deployment.database.connect() as resolving:
        for page in replay_pages(session, entity.name):
            yield from syncer.sync(chunked(_ids_of(page, entity, resolving), BATCH_IDS))


def _ids_of(rows: Iterable[OutboxRow], entity: Entity, session: Session) -> Iterator[Id]:
    ids, cascades = interpret_all(rows, entity)
    yield from ids
    for table, changed in cascades.items():
        yield from entity.resolver.resolve(session, table, changed)
