"""Keep a truncated table or a wrong database from emptying an index."""

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.search.reading import fetch_versions

_MASS_DELETION_DOCUMENTS = 100
_MASS_DELETION_SHARE = 0.1
_ROWS_TRIED_FROM_EACH_END = 100


def is_mass_deletion(lost: int, out_of: int) -> bool:
    """As an empty or a wrong database would cause. However small an index is, losing all of it counts."""
    return 0 < out_of <= lost or lost > max(_MASS_DELETION_DOCUMENTS, out_of * _MASS_DELETION_SHARE)


def shrinkage(
    deployment: Deployment, session: Session, entity: Entity, index: str, successor: str | None = None
) -> str | None:
    """Judged by the counts alone: how far the index would shrink, if that is a mass deletion."""
    deployment.indexes.refresh(index)
    has, would_have = deployment.indexes.count(index), entity.keys.count(session)
    if successor:
        # A transform or a builder can leave out rows that pass `where`.
        deployment.indexes.refresh(successor)
        would_have = min(would_have, deployment.indexes.count(successor))
    if not is_mass_deletion(has - would_have, has):
        return None
    return f"{entity.index} has {has:,} documents and would be left with {would_have:,}."


def dropped_by_transform(deployment: Deployment, session: Session, entity: Entity, index: str) -> str | None:
    """A transform that lacks its `return` gives None for every document, which would delete them all."""
    if not entity.transform:
        return None
    ids = entity.keys.outermost(session, _ROWS_TRIED_FROM_EACH_END)
    if not (ids and any(fetch_versions(deployment.search, index, ids))):
        return None
    with session.snapshot():
        for _, built in entity.build_all(session, [ids]):
            if built.failed or any(built.sources.values()):
                return None
    return f"The transform of {entity.name} would delete all {len(ids)} documents that were tried, by returning None."
