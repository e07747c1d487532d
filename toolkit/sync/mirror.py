"""During a rebuild, every change also goes to the new index, or is left for the rebuild to replay."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.built import Built
from toolkit.documents.model.ids import Id
from toolkit.documents.model.values import encode_json
from toolkit.outbox.rebuilds import Rebuild, leave_for_replay
from toolkit.outbox.rows import DIRECT, OutboxRow
from toolkit.search.verdicts import Pushed
from toolkit.sync.fencing import find_targets, writable_index


@dataclass(frozen=True)
class OtherDefinitions:
    """Tells a cascade that is meant for another definition of the entity from one that is a mistake."""

    tables: frozenset[str] = frozenset()
    is_one_being_built: bool = False

    def may_read(self, table: str) -> bool:
        return self.is_one_being_built or table in self.tables


def has_same_definition(rebuild: Rebuild, entity: Entity) -> bool:
    return rebuild.definition == entity.definition.hash


def hand_over(
    session: Session, rebuild: Rebuild, ids: Sequence[Id], built: Built, mirrored: Pushed | None
) -> bool:
    """Leave the rebuild whatever did not reach its index. False if it ended before it could be told."""
    if mirrored is None:
        missed = list(ids)
    else:
        missed = [*built.failed, *mirrored.rejected, *mirrored.unsent, *mirrored.conflicts]
    if not missed:
        return True
    return leave_for_replay(session, rebuild, [(DIRECT, encode_json(missed).decode(), None)])


def share_cascades(
    deployment: Deployment, session: Session, entity: Entity, lazy_rows: Sequence[OutboxRow]
) -> OtherDefinitions:
    """Call before resolving them, so that a rebuild with another tree is given them too.

    That tree may lead from the same rows to other documents, or read tables that this one does not.
    """
    if not lazy_rows:
        return OtherDefinitions()
    rebuild = find_targets(deployment, session, entity).rebuild
    is_shared = False
    if rebuild and not has_same_definition(rebuild, entity):
        is_shared = leave_for_replay(session, rebuild, {row.signal for row in lazy_rows})
    # This raises if that rebuild has been swapped in, whether or not it had ended by now.
    live = writable_index(deployment, session, entity)
    return OtherDefinitions(frozenset(live.tables).difference(entity.tables), is_shared)
