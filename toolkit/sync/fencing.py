"""Keep a write from landing where, or when, it should not."""

from typing import NamedTuple

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id
from toolkit.outbox.pauses import refuse_paused
from toolkit.outbox.rebuilds import Rebuild
from toolkit.patience import Superseded
from toolkit.search.indexes import IndexState
from toolkit.sync.ownership import Ownership

_SLOW_SECONDS = 2


class Targets(NamedTuple):
    index_name: str
    rebuild: Rebuild | None = None
    """One in progress, which must be served too."""


def writable_index(deployment: Deployment, session: Session, entity: Entity) -> IndexState:
    """The index behind the read name, if this database and this definition may write to it."""
    return _writable_index(deployment, Ownership(deployment, session), entity)


def find_targets(
    deployment: Deployment, session: Session, entity: Entity, only_index: str | None = None
) -> Targets:
    """Call after a snapshot has opened: if that shows no rebuild, any swap is already visible here."""
    refuse_paused(session, entity.name)
    ownership = Ownership(deployment, session)
    if only_index:
        ownership.require(deployment.indexes.require(only_index))
        return Targets(only_index)
    live = _writable_index(deployment, ownership, entity)
    return Targets(live.name, ownership.trusted_rebuild(entity.name, entity.index, live))


def expiry(deployment: Deployment, built_at: float) -> float:
    """After this moment, a tombstone that ought to stop one of a batch's writes may be gone."""
    return built_at + deployment.config.search.gc_deletes / 2


def revived_documents(
    session: Session, entity: Entity, created: list[Id], seconds_under_way: float
) -> set[Id]:
    """Those that a batch has put into the index, and that have been deleted since it was built.

    A tombstone should have stopped them, but the engine forgets those when a shard is reopened or moved.
    """
    if not created:
        return set()
    if (entity.has_own_builder or entity.transform) and seconds_under_way > _SLOW_SECONDS:
        with entity.turn, session.snapshot():
            parts = (built.sources for _, built in entity.build_all(session, [created]))
            return {each for sources in parts for each, source in sources.items() if source is None}
    with session.snapshot():
        return set(created).difference(entity.keys.passing(session, created))


def _writable_index(deployment: Deployment, ownership: Ownership, entity: Entity) -> IndexState:
    state = deployment.indexes.require(entity.index)
    ownership.require(state)
    if entity.definition.hash in state.replaces:
        raise Superseded(
            f"{state.name} was filled from a later definition of {entity.name} than the one in "
            f"{deployment.config.path}. Deploy that config here, or run `toolkit rebuild`."
        )
    deployment.indexes.make_writable(state)
    return state
