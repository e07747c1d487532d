"""Links on a running Toxiproxy server."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from toxiproxy.api import APIConsumer

from toolkit.errors import ToolkitError, describe
from toolkit.harness.stack.link import Direction, Link
from toolkit.harness.stack.servers import Server

STREAMS: dict[Direction, str] = {"requests": "upstream", "replies": "downstream"}


class Api:
    def __init__(self, host: str, port: int) -> None:
        self.host = host
        # toxiproxy-python keeps its address on the class, so each server needs a class of its own.
        self._consumer: Any = type("Consumer", (APIConsumer,), {"host": host, "port": port})

    def call(self, method: str, path: str, **options: Any) -> Any:
        try:
            send = getattr(self._consumer, method)
            reply = send(path, timeout=30, proxies={"no_proxy": self.host}, **options)
        except Exception as error:  # Its errors share no base class.
            raise ToolkitError(f"Toxiproxy failed on {path}: {describe(error)}") from error
        if not reply.ok:  # toxiproxy-python lets a 5xx pass.
            raise ToolkitError(
                f"Toxiproxy failed on {path} with HTTP {reply.status_code}: {reply.text.strip()}"
            )
        return reply

    def probe(self) -> str | None:
        """The server's version, once it answers."""
        try:
            reply = self.call("get", "/version")
        except ToolkitError:
            return None
        return str(reply.json()["version"] if reply.text.startswith("{") else reply.text.strip())


@dataclass(frozen=True)
class Route:
    """A link's two ends as Toxiproxy sees them, and the port that clients use."""

    listen: str
    upstream: str
    port: int


@dataclass(frozen=True)
class Toxiproxy:
    description: str
    api: Api
    reserve_route: Callable[[Server], AbstractContextManager[Route]]

    def link(self, server: Server) -> Link:
        return ToxiproxyLink(self.api, self.reserve_route(server))


class ToxiproxyLink(Link):
    """Each direction has one latency toxic for life.

    Removing a toxic stalls Toxiproxy for 5 s for each chunk that it holds for a client that has gone.
    Setting its latency to zero does not. Any change waits for a receiver that has stopped reading.
    """

    def __init__(self, api: Api, reservation: AbstractContextManager[Route]) -> None:
        self._api = api
        with ExitStack() as cleanup:
            route = cleanup.enter_context(reservation)
            super().__init__(api.host, route.port)
            name = f"link-{route.port}"
            self._path = f"/proxies/{name}"
            api.call(
                "post", "/proxies", json={"name": name, "listen": route.listen, "upstream": route.upstream}
            )
            cleanup.callback(api.call, "delete", self._path)
            for direction, stream in STREAMS.items():
                toxic = {"name": direction, "type": "latency", "stream": stream, "attributes": {"latency": 0}}
                api.call("post", f"{self._path}/toxics", json=toxic)
            self._cleanup = cleanup.pop_all()

    def _set_latency(self, direction: Direction, seconds: float) -> None:
        attributes = {"latency": round(seconds * 1000)}
        self._api.call("post", f"{self._path}/toxics/{direction}", json={"attributes": attributes})

    def _set_listening(self, listening: bool) -> None:
        self._api.call("post", self._path, json={"enabled": listening})

    def _destroy(self) -> None:
        self._cleanup.close()
