"""`status --serve`: a page that draws what `status --json` prints."""

import re
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path

from toolkit.config import load_config
from toolkit.documents.model.values import encode_json
from toolkit.errors import ToolkitError
from toolkit.operations.status.report import read_status, unreadable_status
from toolkit.operations.status.timeouts import deployment_with_short_timeouts
from toolkit.web.server import Reply, serving

_FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_SHORTEST_REST = 1.5
# This keeps the page under 1% of the database's time, however many people have it open.
_REST_PER_SECOND_OF_QUERIES = 110
# An embedder's own message can repeat the text that it was sent.
_EMBEDDERS_WORDS = re.compile(rb'(The embedder of [\w.-]+ is failing: \w+)(?:[^"\\]|\\.)*')


class Readings:
    """The servers are read only while someone is looking."""

    def __init__(self, config_path: Path | None, max_lag: float) -> None:
        self._config_path = config_path
        self._max_lag = max_lag
        self._reading = threading.Lock()
        self._latest: object = None
        self._read_at = self._due_at = 0.0
        self.query_seconds = 0.0

    def as_json(self) -> bytes:
        with self._reading:
            if time.monotonic() >= self._due_at:
                self._read()
            age = round(time.monotonic() - self._read_at)
            return _EMBEDDERS_WORDS.sub(rb"\1.", encode_json({"age_seconds": age, "status": self._latest}))

    def _read(self) -> None:
        rest = _SHORTEST_REST
        try:
            # The config is read afresh, as a new run of `status` would read it.
            deployment = deployment_with_short_timeouts(load_config(self._config_path))
            with closing(deployment.search), deployment.connect() as session:
                self._latest = read_status(deployment, session, self._max_lag)
            self.query_seconds += session.busy_seconds
            rest = max(rest, session.busy_seconds * _REST_PER_SECOND_OF_QUERIES)
        except ToolkitError as error:
            self._latest = unreadable_status(error)
        self._read_at = time.monotonic()
        self._due_at = self._read_at + rest


def is_own_host(header: str, listening_on: str, allowed: Collection[str]) -> bool:
    """A site that points a name of its own at this address could otherwise read the page through a browser."""
    name = re.sub(r":\d+$", "", header).strip("[]").lower()
    if name in {"localhost", listening_on.lower(), *map(str.lower, allowed)}:
        return True
    try:
        return ip_address(name).is_loopback or listening_on in ("0.0.0.0", "::")
    except ValueError:
        return False


@contextmanager
def serving_status(
    config_path: Path | None, max_lag: float, host: str, port: int, allowed: Collection[str] = ()
) -> Iterator[str]:
    """Gives the page's address."""
    readings = Readings(config_path, max_lag)

    def answer(path: str, asked_host: str) -> Reply:
        if not is_own_host(asked_host, host, allowed):
            return Reply(
                b"To reach the page by this name, add it with --allow-host.\n", status=HTTPStatus.FORBIDDEN
            )
        if path == "/status.json":
            return Reply(readings.as_json(), "application/json")
        if path not in _FILES:
            return Reply(b"The page is at /.\n", status=HTTPStatus.NOT_FOUND)
        name, kind = _FILES[path]
        return Reply(Path(__file__).with_name(name).read_bytes(), f"{kind}; charset=utf-8")

    with serving(answer, host, port, what="the page", options="--host and --serve") as bound:
        yield f"http://{f'[{host}]' if ':' in host else host}:{bound}/"
