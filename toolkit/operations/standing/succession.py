"""Hand an index over to a new definition of its entity."""

from typing import Any

import msgspec

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.outbox.heartbeat import read_pollers
from toolkit.outbox.verification import await_fill
from toolkit.search.indexes import IndexState


def definition_record(entity: Entity) -> dict[str, Any]:
    return {"definition": entity.definition.hash, "outline": msgspec.to_builtins(entity.definition.outline)}


def succession_record(
    deployment: Deployment, session: Session, entity: Entity, live: IndexState | None
) -> dict[str, Any]:
    """What to record on the index, so that a poller with an earlier definition stops writing to it."""
    earlier = {live.definition, *live.replaces} if live else set()
    pollers = read_pollers(session, deployment.config.poller)
    earlier |= {each.report.definitions.get(entity.name) for each in pollers.heartbeats}
    return definition_record(entity) | {
        "replaces": sorted(definition for definition in earlier - {entity.definition.hash} if definition),
        "mapped_for": None,
        "tables": sorted({*entity.tables, *(live.tables if live else ())}),
    }


def take_over(deployment: Deployment, session: Session, entity: Entity, live: IndexState) -> None:
    """Call before rewriting the live index whole. Or the audit would put the earlier documents back."""
    if live.definition != entity.definition.hash:
        await_fill(session, entity.name)
        deployment.indexes.record(live.name, **succession_record(deployment, session, entity, live))
