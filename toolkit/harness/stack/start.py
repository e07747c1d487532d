"""A database, a search engine and a proxy, started together."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from toolkit.errors import ConfigError, did_you_mean
from toolkit.harness.stack.link import Link, Proxy
from toolkit.harness.stack.local_database import check_flavour, local_database
from toolkit.harness.stack.local_proxy import local_proxy
from toolkit.harness.stack.local_search import checked_version, launch_search
from toolkit.harness.stack.servers import DatabaseServer, SearchServer, Server

KINDS = ("auto", "local", "docker")


class Stack:
    def __init__(
        self,
        kind: str,
        database: DatabaseServer,
        search: SearchServer,
        start_proxy: Callable[[], AbstractContextManager[Proxy]],
        cleanup: ExitStack,
    ) -> None:
        self.kind = kind
        self.database = database
        self.search = search
        self.parts = {"stack": kind, "database": database.description, "search": search.description}
        self._start_proxy = start_proxy
        self._proxy: Proxy | None = None
        self._cleanup = cleanup

    def link(self, server: Server) -> Link:
        """A new link to one of the servers. The first starts the proxy and adds it to `parts`."""
        if self._proxy is None:
            self._proxy = self._cleanup.enter_context(self._start_proxy())
            self.parts["proxy"] = self._proxy.description
        return self._cleanup.enter_context(self._proxy.link(server))


@contextmanager
def start_stack(
    kind: str = "auto", database: str = "auto", search_version: str | None = None
) -> Iterator[Stack]:
    """Empty servers that last as long as the block."""
    if kind not in KINDS:
        raise ConfigError(f"Unknown stack {kind!r}. {did_you_mean(kind, KINDS)}")
    check_flavour(database)
    version = checked_version(search_version)
    with ExitStack() as cleanup:
        search_ready = cleanup.enter_context(launch_search(version))
        database_server = cleanup.enter_context(local_database(database))
        yield Stack("local", database_server, search_ready(), local_proxy, cleanup)
