"""Are changes arriving?"""

from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from toolkit.config import Config, Duration
from toolkit.config.durations import format_duration
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import ToolkitError
from toolkit.outbox.ages import leave_mark
from toolkit.outbox.backlog import Backlog, read_backlogs
from toolkit.outbox.heartbeat import read_heartbeat
from toolkit.outbox.lock import is_taken, poller_lock_name, rebuild_lock_name
from toolkit.outbox.rebuilds import find_rebuild
from toolkit.search.client import SearchOutage
from toolkit.search.condition import index_condition

_PROBE_TIMEOUT = Duration(5)
# A healthy poller's heartbeat can be a few seconds old, however small a lag is asked for.
_SHORTEST_SILENCE = 10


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


@dataclass
class PollerStatus:
    is_running: bool
    heartbeat_age_seconds: float | None = None
    host: str | None = None
    pid: int | None = None


@dataclass(frozen=True)
class StatusProblem:
    kind: str
    """outage, broken, lag or poller."""
    entity: str | None
    reason: str


@dataclass
class Status:
    healthy: bool
    poller: PollerStatus
    entities: dict[str, EntityStatus]
    problems: list[StatusProblem] = field(default_factory=list)


def impatient(config: Config) -> Deployment:
    """For a health check, which must answer while a server hangs."""
    database = replace(config.database, timeout=min(config.database.timeout, Duration(2 * _PROBE_TIMEOUT)))
    search = replace(config.search, timeout=min(config.search.timeout, _PROBE_TIMEOUT))
    return Deployment(replace(config, database=database, search=search))


def read_status(deployment: Deployment, session: Session, max_lag: float) -> Status:
    # A monitor may well have a user that can only read.
    with suppress(ToolkitError):
        leave_mark(session)
    entities = {name: EntityStatus() for name in deployment.config.entity}
    for name, backlog in read_backlogs(session, deployment.registry.canonical_name).items():
        entities[name] = EntityStatus(**vars(backlog))
    problems = _look_at_indexes(deployment, session, entities)
    for name, entity in entities.items():
        if entity.broken:
            problems.append(StatusProblem("broken", name, entity.broken))
    is_work_waiting = any(entity.pending or entity.processing for entity in entities.values())
    poller, reported = _look_at_poller(deployment, session, max_lag, is_work_waiting)
    # What was seen here just now says more than the poller's account of the same trouble.
    seen = {(problem.kind, problem.entity) for problem in problems}
    problems += [each for each in reported if seen.isdisjoint([(each.kind, each.entity), (each.kind, None)])]
    for name, entity in entities.items():
        if entity.lag_seconds > max_lag:
            waited, limit = format_duration(entity.lag_seconds), format_duration(max_lag)
            problems.append(
                StatusProblem("lag", name, f"A change has waited {waited}; the limit is {limit}.")
            )
    return Status(not problems, poller, entities, problems)


def _look_at_indexes(
    deployment: Deployment, session: Session, entities: dict[str, EntityStatus]
) -> list[StatusProblem]:
    problems: list[StatusProblem] = []
    for name, declared in deployment.config.entity.items():
        entities[name].alias = declared.index
        if rebuild := find_rebuild(session, name):
            is_running = is_taken(session, rebuild_lock_name(deployment.database, name))
            entities[name].rebuild = RebuildStatus(rebuild.index_name, None, is_running)
    try:
        for name, declared in deployment.config.entity.items():
            entity, live = entities[name], index_condition(deployment.indexes, declared.index)
            entity.index, entity.documents = live.index, live.documents
            if live.problem:
                problems.append(StatusProblem("outage", name, live.problem))
            if entity.rebuild:
                entity.rebuild.documents = index_condition(deployment.indexes, entity.rebuild.index).documents
    except SearchOutage as outage:
        problems.append(StatusProblem("outage", None, str(outage)))
    return problems


def _look_at_poller(
    deployment: Deployment, session: Session, max_lag: float, is_work_waiting: bool
) -> tuple[PollerStatus, list[StatusProblem]]:
    is_running = is_taken(session, poller_lock_name(deployment.database, deployment.config.poller))
    absent = [StatusProblem("poller", None, "No poller is running. Start `toolkit poll`.")]
    if (heartbeat := read_heartbeat(session)) is None:
        return PollerStatus(is_running), absent if is_work_waiting and not is_running else []
    age, report = heartbeat
    poller = PollerStatus(is_running, round(age, 1), report.host, report.pid)
    if not is_running:
        # `poll --drain` on a timer is absent most of the time.
        is_missed = not report.is_bounded or (is_work_waiting and age > max_lag)
        return poller, absent if is_missed else []
    problems = [StatusProblem(each.kind, name, each.reason) for name, each in report.problems.items()]
    if age > max(max_lag, _SHORTEST_SILENCE):
        silence = f"The poller holds its lock but has been silent for {format_duration(age)}. See its log."
        problems.append(StatusProblem("poller", None, silence))
    return poller, problems
