"""Which pollers are running, and what they cannot do between them."""

from dataclasses import dataclass, field

from toolkit.config.durations import format_duration
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import ConfigError
from toolkit.operations.status.problem import StatusProblem
from toolkit.outbox.heartbeat import Heartbeat, read_pollers
from toolkit.poller.peers import Peers

# A healthy poller's heartbeat can be a few seconds old, however small a lag is asked for.
_SHORTEST_SILENCE = 10


@dataclass
class PollerStatus:
    is_running: bool
    heartbeat_age_seconds: float | None = None
    host: str | None = None
    pid: int | None = None
    is_leader: bool = False
    is_shared: bool = False
    differs_in: list[str] = field(default_factory=list)
    """Entities that it defines in another way than this config does, or that only one of the two has."""
    troubles: dict[str, str] = field(default_factory=dict)
    """By entity. One that another poller makes up for is no problem of the whole."""


def look_at_pollers(
    deployment: Deployment, session: Session, max_lag: float, is_work_waiting: bool
) -> tuple[PollerStatus, list[PollerStatus], list[StatusProblem]]:
    """The leader or the last to be heard from, all that are running, and their problems."""
    pollers = read_pollers(session, deployment.config.poller)
    running = sorted(
        pollers.running, key=lambda each: (not each.is_leader, each.report.host, each.report.pid)
    )
    if running:
        described = [_describe(deployment, each) for each in running]
        return described[0], described, _problems(running, max_lag)

    last = next(iter(pollers.heartbeats), None)
    poller = _describe(deployment, last) if last else PollerStatus(False)
    poller.is_running = pollers.is_lock_taken
    # `poll --drain` on a timer is absent most of the time.
    is_missed = is_work_waiting
    if last:
        is_missed = not last.report.is_bounded or (is_work_waiting and last.age > max_lag)
    if pollers.is_lock_taken or not is_missed:
        return poller, [], []
    if session.is_read_only():
        # A poller keeps letting go of the lock there, and cannot write its heartbeat.
        return (
            poller,
            [],
            [StatusProblem("outage", None, "The database is read-only, so no poller can work on it.")],
        )
    return poller, [], [StatusProblem("poller", None, "No poller is running. Start `toolkit poll`.")]


def _problems(running: list[Heartbeat], max_lag: float) -> list[StatusProblem]:
    silent = [each for each in running if each.age > max(max_lag, _SHORTEST_SILENCE)]
    working = Peers([each.report for each in running if each not in silent])
    unserved = {
        name: StatusProblem(problem.kind, name, problem.reason)
        for each in running
        for name, problem in each.report.problems.items()
        if not working.serve(name)
    }
    problems = list(unserved.values())
    for each in silent:
        reason = f"{each.report.name} holds its lock but has been silent for {format_duration(each.age)}. See its log."
        problems.append(StatusProblem("poller", None, reason))
    return problems


def _describe(deployment: Deployment, heartbeat: Heartbeat) -> PollerStatus:
    report = heartbeat.report
    names = deployment.config.entity | report.indexes if heartbeat.is_running else {}
    return PollerStatus(
        heartbeat.is_running,
        round(heartbeat.age, 1),
        report.host,
        report.pid,
        heartbeat.is_leader,
        report.is_shared,
        [name for name in names if _differs(deployment, heartbeat, name)],
        {name: problem.reason for name, problem in report.problems.items()},
    )


def _differs(deployment: Deployment, heartbeat: Heartbeat, name: str) -> bool:
    try:
        definition = deployment.registry.definition(name).hash
    except ConfigError:
        return name not in deployment.config.entity
    return heartbeat.report.differs_in(name, deployment.config.entity[name].index, definition)
