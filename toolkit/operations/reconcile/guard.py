"""Keep a truncated table or a wrong database from emptying an index."""

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity

_MASS_DELETION_DOCUMENTS = 100
_MASS_DELETION_SHARE = 0.1


def is_mass_deletion(lost: int, out_of: int) -> bool:
    """As an empty or a wrong database would cause. However small an index is, losing all of it counts."""
    return 0 < out_of <= lost or lost > max(_MASS_DELETION_DOCUMENTS, out_of * _MASS_DELETION_SHARE)


def shrinkage(deployment: Deployment, session: Session, entity: Entity, index: str) -> str | None:
    """Judged by the counts alone: how far the index would shrink, if that is a mass deletion."""
    deployment.indexes.refresh(index)
    has, would_have = deployment.indexes.count(index), entity.keys.count(session)
    if not is_mass_deletion(has - would_have, has):
        return None
    return f"{entity.index} has {has:,} documents and would be left with {would_have:,}."
