"""Serve a running poller's /metrics and /healthz."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest

from toolkit.errors import ToolkitError
from toolkit.events import announce
from toolkit.operations.status.metrics import PollerMetrics

log = logging.getLogger(__name__)


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, metrics: PollerMetrics) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.metrics = metrics
        self.registry = CollectorRegistry()
        self.registry.register(metrics)
        ProcessCollector(registry=self.registry)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._reply(HTTPStatus.OK, generate_latest(self.server.registry), CONTENT_TYPE_LATEST)
        elif path == "/healthz":
            complaints = self.server.metrics.complaints()
            status = HTTPStatus.SERVICE_UNAVAILABLE if complaints else HTTPStatus.OK
            self._reply(status, "".join(f"{line}\n" for line in complaints or ["ok"]).encode())
        else:
            self._reply(HTTPStatus.NOT_FOUND, b"Try /metrics or /healthz.\n")

    def handle(self) -> None:
        # A scraper that has given up waiting is no fault here.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: object) -> None:
        """Scrapes would drown the poller's own lines."""

    def _reply(
        self, status: HTTPStatus, body: bytes, content_type: str = "text/plain; charset=utf-8"
    ) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(metrics: PollerMetrics, host: str, port: int) -> Iterator[None]:
    try:
        server = _Server(host, port, metrics)
    except OSError as error:
        raise ToolkitError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. Check --metrics-host and --metrics-port."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        log.info("Serving /metrics and /healthz on %s, port %d.", host, server.server_port)
        announce("poller.serving-metrics", str(server.server_port))
        try:
            yield
        finally:
            server.shutdown()
