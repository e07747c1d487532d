"""What a running poller tells Prometheus."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from toolkit.background import in_background
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import Outage
from toolkit.operations.standing.assess import assess
from toolkit.operations.status.timeouts import deployment_with_short_timeouts
from toolkit.outbox.heartbeat import read_pollers
from toolkit.outbox.reports.backlog import Backlog, read_backlogs
from toolkit.poller.loop import Poller

STALLED_AFTER = 60

_LONGEST_SCRAPE = 2.5


@dataclass
class _Found:
    backlogs: dict[str, Backlog] = field(default_factory=dict)
    pollers: int | None = None
    standings: list[Metric] = field(default_factory=list)


class PollerMetrics(Collector):
    """Everything is read when it is asked for, so that the poller's own loop pays nothing."""

    def __init__(self, poller: Poller, deployment: Deployment) -> None:
        self._poller = poller
        self._held = deployment
        self._deployment = deployment_with_short_timeouts(deployment.config)
        # A registry serves one thread.
        self._assessing = threading.Lock()

    def complaints(self) -> list[str]:
        complaints = [f"{name}: {problem.reason}" for name, problem in self._poller.health.problems.items()]
        silence = self._silence
        if silence > STALLED_AFTER:
            complaints.append(f"No cycle has ended for {silence:.0f}s.")
        return complaints

    def collect(self) -> Iterator[Metric]:
        poller, tally = self._poller, self._poller.tally
        yield GaugeMetricFamily(
            "toolkit_leader", "1 if this poller is the one that runs the audit.", poller.is_leader
        )
        yield GaugeMetricFamily(
            "toolkit_silence_seconds", "Since the last cycle, or the last try for the lock.", self._silence
        )
        yield CounterMetricFamily("toolkit_cycles", "Cycles run.", tally.cycles)
        documents = CounterMetricFamily("toolkit_documents", "Documents written.", labels=["action"])
        for action in ("indexed", "deleted"):
            documents.add_metric([action], getattr(tally, f"documents_{action}"))
        rows = CounterMetricFamily("toolkit_rows", "Outbox rows settled.", labels=["outcome"])
        for outcome in ("done", "expanded", "retrying", "parked"):
            rows.add_metric([outcome], getattr(tally, f"rows_{outcome}"))
        problems = GaugeMetricFamily("toolkit_problem", "1 while it lasts.", labels=["entity", "kind"])
        for name, problem in poller.health.problems.items():
            problems.add_metric([name, problem.kind], 1)
        yield from (documents, rows, problems)
        yield from self._outbox_metrics()

    @property
    def _silence(self) -> float:
        return time.monotonic() - self._poller.active_at

    def _outbox_metrics(self) -> Iterator[Metric]:
        found = _Found()
        # Whatever a silent server has not given by then is left out, so that the scrape itself never times out.
        wait([in_background(self._read_servers, found)], timeout=_LONGEST_SCRAPE)
        backlogs, standings = found.backlogs, found.standings
        yield GaugeMetricFamily(
            "toolkit_outbox_up", "1 if the outbox could be read just now.", bool(backlogs)
        )
        rows = GaugeMetricFamily("toolkit_outbox_rows", "Unfinished outbox rows.", labels=["entity", "state"])
        lag = GaugeMetricFamily("toolkit_lag_seconds", "Age of the oldest waiting change.", labels=["entity"])
        for name, backlog in backlogs.items():
            lag.add_metric([name], backlog.lag_seconds)
            for state in ("pending", "processing", "retrying", "dead_letters"):
                rows.add_metric([name, state], getattr(backlog, state))
        yield from (rows, lag, *standings)
        if found.pollers is not None:
            yield GaugeMetricFamily(
                "toolkit_pollers", "Pollers that are working on this outbox.", found.pollers
            )

    def _read_servers(self, found: _Found) -> None:
        if self._deployment.config.entity != self._held.config.entity:
            self._deployment = deployment_with_short_timeouts(self._held.config)
        with self._deployment.connect() as session:
            unfinished = read_backlogs(session, self._deployment.registry.canonical_name)
            found.backlogs = {name: Backlog() for name in self._deployment.config.entity} | unfinished
            found.pollers = len(read_pollers(session, self._deployment.config.poller).running)
            found.standings = self._standing_metrics(session)

    def _standing_metrics(self, session: Session) -> list[Metric]:
        deployment = self._deployment
        live = {}
        # While the engine is away, no index is known to be right.
        with suppress(Outage):
            found = {
                name: deployment.indexes.find(each.index) for name, each in deployment.config.entity.items()
            }
            live = {name: state for name, state in found.items() if state}
        with self._assessing:
            standings = assess(deployment, session, live)
        unverified = GaugeMetricFamily(
            "toolkit_unverified", "1 while the index is not known to be right.", labels=["entity"]
        )
        repairs = CounterMetricFamily(
            "toolkit_audit_repairs", "Documents that the audit has mended.", labels=["entity"]
        )
        paused = GaugeMetricFamily("toolkit_paused", "1 until `toolkit resume`.", labels=["entity"])
        for name, standing in standings.items():
            unverified.add_metric([name], bool(standing.faults) or name not in live)
            repairs.add_metric([name], standing.record.repaired)
            paused.add_metric([name], standing.record.is_paused)
        return [unverified, repairs, paused]
