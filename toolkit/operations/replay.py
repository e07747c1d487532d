"""Apply to the index being rebuilt what other writers could not."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.ids import Id, chunked
from toolkit.documents.resolver import ChangedRow
from toolkit.errors import BadRow
from toolkit.outbox.rebuilds import replay_pages
from toolkit.outbox.rows import Cascade, OutboxRow, interpret
from toolkit.sync import BATCH_IDS, Outcome, Syncer


def replay(deployment: Deployment, session: Session, entity: Entity, index_name: str) -> Iterator[Outcome]:
    syncer = Syncer(deployment, session, entity, only_index=index_name)
    # The resolver streams, so it needs a connection of its own.
    with deployment.database.connect() as resolving:
        for page in replay_pages(session, entity.name):
            yield from syncer.sync(chunked(_ids_of(page, entity, resolving), BATCH_IDS))


def _ids_of(rows: Iterable[OutboxRow], entity: Entity, session: Session) -> Iterator[Id]:
    ids: dict[Id, None] = {}
    cascades: dict[str, set[ChangedRow]] = defaultdict(set)
    for row in rows:
        # Either this tree does not read the table, or the row is malformed and the poller has parked it.
        with suppress(BadRow):
            meaning = interpret(row, entity)
            if isinstance(meaning, Cascade):
                cascades[meaning.table].add(meaning.changed)
            else:
                ids |= dict.fromkeys(meaning)
    yield from ids
    for table, changed in cascades.items():
        yield from entity.resolver.resolve(session, table, changed)
