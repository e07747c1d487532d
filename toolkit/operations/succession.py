"""Hand an index over to a new definition of its entity."""

from typing import Any

from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.outbox.heartbeat import read_heartbeat
from toolkit.search.indexes import IndexState


def succession_record(session: Session, entity: Entity, live: IndexState | None) -> dict[str, Any]:
    """What to record on the index, so that a poller with an earlier definition stops writing to it."""
    earlier = {live.definition, *live.replaces} if live else set()
    if heartbeat := read_heartbeat(session):
        earlier.add(heartbeat[1].definitions.get(entity.name))
    return {
        "definition": entity.definition,
        "replaces": sorted(definition for definition in earlier - {entity.definition} if definition),
        "mapped_for": None,
        "tables": sorted({*entity.tables, *(live.tables if live else ())}),
    }
