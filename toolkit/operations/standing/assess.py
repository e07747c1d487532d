"""Everything that keeps an entity from being known right. `status`, `doctor` and the metrics all ask here."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from toolkit.capture.gaps import Gaps, find_gaps
from toolkit.database.catalog import Catalog
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import ConfigError
from toolkit.operations.standing.evidence import doubt_of, gather_evidence
from toolkit.operations.standing.needs import find_need
from toolkit.outbox.rebuilds import find_rebuild
from toolkit.outbox.verification import Record, read_record
from toolkit.search.indexes import IndexState
from toolkit.sync.ownership import Claim, NotOurs, Ownership

Kind = Literal["broken", "owner", "config", "capture", "unverified"]


@dataclass
class Standing:
    record: Record
    faults: dict[Kind, str] = field(default_factory=dict)
    needs: str | None = None
    """The command, backfill or rebuild, that an edit of the config calls for."""


def assess(deployment: Deployment, session: Session, live: dict[str, IndexState]) -> dict[str, Standing]:
    """For each entity of the config. `live` has the indexes that could be found."""
    standings = {name: Standing(read_record(session, name)) for name in deployment.config.entity}
    entities: dict[str, Entity] = {}
    # The tables may have changed since the last look. Each is read once for all the entities.
    catalog = Catalog(session)
    for name, standing in standings.items():
        deployment.registry.forget_tables(name)
        try:
            entity = deployment.registry.entity_in(name, catalog)
            entities[name] = entity
            if name in live:
                _assess_index(deployment, session, entity, live[name], standing)
        except ConfigError as error:
            standing.faults["owner" if isinstance(error, NotOurs) else "broken"] = str(error)
    gaps = _capture_gaps(deployment, session, catalog, entities)
    for name in entities:
        reason = gaps.reason_for(name)
        if reason:
            standings[name].faults["capture"] = reason
    return standings


def _assess_index(
    deployment: Deployment, session: Session, entity: Entity, live: IndexState, standing: Standing
) -> None:
    ownership = Ownership(deployment, session)
    ownership.refuse_foreign(live)
    if ownership.claim_on(live) is Claim.NOBODYS:
        raise NotOurs(f"The index {live.name} has no owner yet. Run `toolkit init` to claim it.")
    need = find_need(deployment.indexes, entity, live)
    if need:
        standing.needs, standing.faults["config"] = need
        return
    record, evidence = standing.record, gather_evidence(session, entity, live)
    rebuild = find_rebuild(session, entity.name)
    if rebuild and rebuild.index_name == live.name and record.evidence:
        # The rebuild has checked the index that it has just swapped in, and has yet to record that.
        evidence = replace(evidence, index=record.evidence.index)
    doubt = doubt_of(record, evidence)
    if doubt:
        standing.faults["unverified"] = f"{doubt} {_advice(deployment, record, live)}"


def _advice(deployment: Deployment, record: Record, live: IndexState) -> str:
    if record.needs_fill or not live.definition:
        return "Run `toolkit backfill`."
    if not deployment.config.poller.audit_share:
        return "Run `toolkit reconcile --repair`."
    progress = record.progress
    is_under_way = progress and progress.is_verifying and not progress.has_ended
    so_far = f" ({progress.checked:,} documents so far)" if progress and is_under_way else ""
    return f"A running poller verifies it{so_far}; `toolkit reconcile --repair` does so at once."


def _capture_gaps(
    deployment: Deployment, session: Session, catalog: Catalog, entities: dict[str, Entity]
) -> Gaps:
    """The triggers that a config needs are known only while all of its entities fit the database."""
    if len(entities) < len(deployment.config.entity):
        return Gaps()
    try:
        return find_gaps(session, deployment.config, catalog)
    except ConfigError:
        # This user may not read some table whose foreign keys reach the documents.
        return Gaps()
