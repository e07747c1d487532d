"""Turn lazy rows into rows of ids, once for all that are waiting.

A lazy row that can be read before the resolver starts has been committed, so the children cover it too. They go
to the back of its lane, and later lazy rows wait behind them. However often a shared row is edited, a lane
therefore holds about one pass over its documents, and each pass reaches the last of them.
"""

import json
import pickle
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import IO

from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.documents.read.resolver import ChangedRow
from toolkit.errors import BadRow
from toolkit.outbox.queue.lanes import Lane, Lanes
from toolkit.outbox.queue.settle import Settler
from toolkit.outbox.rows import IDS_PER_CHILD, Cascade, OutboxRow, interpret
from toolkit.outbox.signals import NewRow, rows_for_ids
from toolkit.outbox.versions import versioned_snapshot

_MOST_CHANGED_ROWS = 20_000
_MOST_BYTES_IN_MEMORY = 8 * 2**20


@dataclass
class Merged:
    """Lazy rows that have not been claimed, and that an expansion covers all the same."""

    cascades: dict[OutboxRow, Cascade] = field(default_factory=dict)
    """One for each distinct signal."""
    row_ids: Sequence[int] = ()


def merge_waiting(session: Session, entity: Entity, claimed: OutboxRow, table: str) -> Merged:
    cascades: dict[OutboxRow, Cascade] = {}
    is_covered: dict[str | None, bool] = {}
    row_ids, room = array("Q"), _MOST_CHANGED_ROWS
    lane = Lane(claimed.entity_type, claimed.event_type)
    for row_id, metadata in Lanes(session).untried_lazy_rows(lane):
        if metadata not in is_covered and room > 0:
            row = claimed._replace(id=row_id, entity_ids="[]", metadata=metadata)
            room -= row.weight
            # One that makes no sense is parked when its own turn comes.
            with suppress(BadRow):
                meaning = interpret(row, entity)
                if isinstance(meaning, Cascade) and meaning.table == table:
                    cascades[row] = meaning
            is_covered[metadata] = row in cascades
        if is_covered.get(metadata):
            row_ids.append(row_id)
    return Merged(cascades, row_ids)


def expand(
    session: Session,
    settler: Settler,
    entity: Entity,
    claimed: dict[OutboxRow, Cascade],
    merged: Merged,
) -> int:
    """Returns how many lazy rows that completed."""
    first, first_cascade = next(iter(claimed.items()))
    changed = {row for cascade in (claimed | merged.cascades).values() for row in cascade.changed}
    metadata = _child_metadata(first, changed)
    # Resolved first and written afterwards, because all entity types share the settler's connection.
    with SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as spool:
        with versioned_snapshot(session):
            # A table that has just been rewritten could look empty, and the cascade would then reach nothing.
            entity.hold_tables(session)
            with closing(entity.resolver.resolve(session, first_cascade.table, changed)) as ids:
                for child in rows_for_ids(entity.name, first.event_type, ids, metadata, size=IDS_PER_CHILD):
                    pickle.dump(child, spool)
        settler.expand([row.id for row in claimed], _read_back(spool))
    return len(claimed) + settler.complete_unclaimed(merged.row_ids)


def _read_back(spool: IO[bytes]) -> Iterator[NewRow]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _child_metadata(parent: OutboxRow, changed: set[ChangedRow]) -> dict[str, object]:
    inherited: dict[str, object] = json.loads(parent.metadata or "{}")
    inherited.pop("keys", None)
    return inherited if len(changed) == 1 else inherited | {"merged": len(changed)}
