"""A small server on a thread, which answers only GET."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from toolkit.errors import ToolkitError

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:"
    ),
}


class Reply(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


Answer = Callable[[str, str], Reply]
"""It is given the request's path and its Host header."""


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, answer: Answer) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.answer = answer


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        reply = self.server.answer(self.path.partition("?")[0], self.headers.get("Host", ""))
        self.send_response(reply.status)
        own_headers = {"Content-Type": reply.content_type, "Content-Length": str(len(reply.body))}
        for name, value in (_HEADERS | own_headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def handle(self) -> None:
        # A client that has given up waiting is no fault here.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: object) -> None:
        """Requests would drown the command's own lines."""


@contextmanager
def serving(answer: Answer, host: str, port: int, *, what: str, options: str) -> Iterator[int]:
    """Gives the port. `what` and `options` are for the message if it cannot be had."""
    try:
        server = _Server(host, port, answer)
    except OSError as error:
        raise ToolkitError(
            f"Cannot serve {what} on {host}:{port}: {error.strerror}. Check {options}."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, name=what, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
