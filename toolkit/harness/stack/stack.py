"""A running database and search engine, and links to them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Self

from toolkit.harness.stack.link import Link
from toolkit.harness.stack.servers import DatabaseServer, Proxy, SearchServer, Server


class Stack:
    def __init__(
        self,
        kind: str,
        database: DatabaseServer,
        search: SearchServer,
        start_proxy: Callable[[], AbstractContextManager[Proxy]],
    ) -> None:
        self.kind = kind
        self.database = database
        self.search = search
        self.parts = {"stack": kind, "database": database.description, "search": search.description}
        self._start_proxy = start_proxy
        self._proxy: Proxy | None = None
        self._cleanup = ExitStack()

    def link(self, server: Server) -> Link:
        """A new link to one of the servers."""
        return self._cleanup.enter_context(self.proxy().link(server))

    def proxy(self) -> Proxy:
        """The first call starts it, which may mean building it, and adds it to `parts`."""
        if self._proxy is None:
            self._proxy = self._cleanup.enter_context(self._start_proxy())
            self.parts["proxy"] = self._proxy.description
        return self._proxy

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
