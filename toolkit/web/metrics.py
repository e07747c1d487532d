"""A running poller's /metrics and /healthz."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest

from toolkit.events import announce
from toolkit.operations.status.metrics import PollerMetrics
from toolkit.web.server import Reply, serving

log = logging.getLogger(__name__)


@contextmanager
def serving_metrics(metrics: PollerMetrics, host: str, port: int) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)

    def answer(path: str, _: str) -> Reply:
        if path == "/metrics":
            return Reply(generate_latest(registry), CONTENT_TYPE_LATEST)
        if path != "/healthz":
            return Reply(b"Try /metrics or /healthz.\n", status=HTTPStatus.NOT_FOUND)
        complaints = metrics.complaints()
        status = HTTPStatus.SERVICE_UNAVAILABLE if complaints else HTTPStatus.OK
        return Reply("".join(f"{line}\n" for line in complaints or ["ok"]).encode(), status=status)

    with serving(answer, host, port, what="metrics", options="--metrics-host and --metrics-port") as bound:
        log.info("Serving /metrics and /healthz on %s, port %d.", host, bound)
        announce("poller.serving-metrics", str(bound))
        yield
