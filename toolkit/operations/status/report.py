"""Are changes arriving, and is every index known to be right? Nothing here writes to a server."""

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from toolkit.config.durations import format_duration
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.model.ids import Id
from toolkit.errors import ConfigError, ToolkitError
from toolkit.operations.queue.deadletters import bare_causes
from toolkit.operations.standing.assess import assess
from toolkit.operations.status.pollers import PollerStatus, look_at_pollers
from toolkit.operations.status.problem import StatusProblem
from toolkit.outbox.activity import Step, read_activity
from toolkit.outbox.fills import FillProgress, unfinished_fills
from toolkit.outbox.lock import is_taken, rebuild_lock_name
from toolkit.outbox.pauses import paused_entities
from toolkit.outbox.reports.backlog import Backlog, read_backlogs
from toolkit.outbox.sweeps import unswept_rows
from toolkit.search.client import SearchOutage
from toolkit.search.condition import index_condition
from toolkit.search.indexes import IndexState
from toolkit.sync.ownership import Ownership

# The poller reports either as a broken entity.
_BROKEN = ("broken", "owner")


@dataclass
class RebuildStatus:
    index: str
    documents: int | None
    is_running: bool


@dataclass
class EntityStatus(Backlog):
    alias: str | None = None
    """None for an entity type that only the outbox knows."""
    index: str | None = None
    documents: int | None = None
    rebuild: RebuildStatus | None = None
    fills: list[FillProgress] = field(default_factory=list)
    """Each backfill, rebuild and reconcile that is running or was interrupted."""
    is_verified: bool = False
    needs: str | None = None
    """The command, backfill or rebuild, that an edit of the config calls for."""
    repaired: int = 0
    """Documents that the audit has mended."""
    repaired_ids: list[Id] = field(default_factory=list)
    """The latest few."""
    audited: int | None = None
    """Documents that the audit has compared in its present pass, or in its last."""
    is_paused: bool = False
    dead_letter_causes: dict[str, int] = field(default_factory=dict)
    """Among the first thousand dead letters. They hold no value from any document."""
    last_hour: list[Step] = field(default_factory=list)


@dataclass
class Status:
    healthy: bool
    verdict: str
    poller: PollerStatus
    """The leader, or else the one that was heard from last."""
    pollers: list[PollerStatus]
    """Those that are running."""
    entities: dict[str, EntityStatus]
    problems: list[StatusProblem] = field(default_factory=list)


def read_status(deployment: Deployment, session: Session, max_lag: float) -> Status:
    entities = {name: EntityStatus() for name in deployment.config.entity}
    for name, backlog in read_backlogs(session, deployment.registry.canonical_name).items():
        entities[name] = EntityStatus(**vars(backlog))
    for fill in unfinished_fills(session):
        if fill.entity_type in entities:
            entities[fill.entity_type].fills.append(fill)
    problems = _look_at_activity(session, entities) + _look_at_indexes(deployment, session, entities)
    for name, entity in entities.items():
        if entity.broken and not any(each.entity == name and each.kind in _BROKEN for each in problems):
            problems.append(StatusProblem("broken", name, entity.broken))
    problems += _look_at_schedules(
        deployment, session, max_lag, {each.entity for each in problems if each.kind in _BROKEN}
    )
    is_work_waiting = any(entity.pending or entity.processing for entity in entities.values())
    poller, pollers, reported = look_at_pollers(deployment, session, max_lag, is_work_waiting)
    # What was seen here just now says more than the poller's account of the same trouble.
    seen = {(problem.kind, problem.entity) for problem in problems}
    seen |= {("broken", entity) for kind, entity in seen if kind in _BROKEN}
    problems += [each for each in reported if seen.isdisjoint([(each.kind, each.entity), (each.kind, None)])]
    for name, entity in entities.items():
        if entity.lag_seconds > max_lag and not entity.is_paused:
            waited, limit = format_duration(entity.lag_seconds), format_duration(max_lag)
            problems.append(
                StatusProblem("lag", name, f"A change has waited {waited}; the limit is {limit}.")
            )
    return Status(not problems, _verdict(problems, poller), poller, pollers, entities, problems)


def unreadable_status(error: ToolkitError) -> dict[str, object]:
    """As much of a Status as there is when the database or the config cannot be read."""
    problem = StatusProblem("config" if isinstance(error, ConfigError) else "outage", None, str(error))
    return {"healthy": False, "verdict": "Not healthy", "problems": [problem]}


def _verdict(problems: list[StatusProblem], poller: PollerStatus) -> str:
    if problems:
        return "Not healthy"
    return "Healthy" if poller.is_running else "Right for now, but new changes will wait for `toolkit poll`"


def _look_at_activity(session: Session, entities: dict[str, EntityStatus]) -> list[StatusProblem]:
    paused, activity = paused_entities(session), read_activity(session)
    causes = bare_causes(session) if any(entity.dead_letters for entity in entities.values()) else {}
    for name, entity in entities.items():
        entity.is_paused, entity.last_hour = name in paused, activity.get(name, [])
        entity.dead_letter_causes = causes.get(name.lower(), {})
    return [
        StatusProblem("paused", name, f"It is paused. Run `toolkit resume --entity {name}`.")
        for name, entity in entities.items()
        if entity.is_paused
    ]


def _look_at_indexes(
    deployment: Deployment, session: Session, entities: dict[str, EntityStatus]
) -> list[StatusProblem]:
    problems: list[StatusProblem] = []
    for name, declared in deployment.config.entity.items():
        entities[name].alias = declared.index
    try:
        readable: dict[str, IndexState] = {}
        for name, declared in deployment.config.entity.items():
            entity, live = entities[name], index_condition(deployment.indexes, declared.index)
            entity.index, entity.documents = live.state.name if live.state else None, live.documents
            if live.problem:
                problems.append(StatusProblem("outage", name, live.problem))
            if live.state and live.documents is not None:
                readable[name] = live.state
            entity.rebuild = _look_at_rebuild(deployment, session, name, live.state)
        for name, standing in assess(deployment, session, readable).items():
            entity, record = entities[name], standing.record
            entity.is_verified, entity.needs = name in readable and not standing.faults, standing.needs
            entity.repaired, entity.repaired_ids = record.repaired, record.repaired_ids or []
            entity.audited = record.progress.checked if record.progress else None
            problems += [StatusProblem(kind, name, reason) for kind, reason in standing.faults.items()]
    except SearchOutage as outage:
        problems.append(StatusProblem("outage", None, str(outage)))
    return problems


def _look_at_schedules(
    deployment: Deployment, session: Session, max_lag: float, broken: Container[str | None]
) -> Iterator[StatusProblem]:
    for name in deployment.config.entity:
        if name in broken:
            continue
        with suppress(ConfigError):
            entity = deployment.registry.entity(name, session)
            if unswept_rows(session, entity, max_lag):
                waited = format_duration(max_lag)
                yield StatusProblem(
                    "lag",
                    name,
                    f"A scheduled moment passed over {waited} ago, and no poller has queued its rows.",
                )


def _look_at_rebuild(
    deployment: Deployment, session: Session, name: str, live: IndexState | None
) -> RebuildStatus | None:
    rebuild = Ownership(deployment, session).trusted_rebuild(name, deployment.config.read_alias(name), live)
    if rebuild is None:
        return None
    documents = index_condition(deployment.indexes, rebuild.index_name).documents
    return RebuildStatus(rebuild.index_name, documents, is_taken(session, rebuild_lock_name(session, name)))
