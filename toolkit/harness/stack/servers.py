"""Handles on running servers, whoever started them."""

import json
from contextlib import closing
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection, HTTPException
from typing import Any, Protocol, Self
from urllib.parse import quote

from toolkit.harness.flavours import flavour_named
from toolkit.harness.sql import Connection, phrases, query, quoted
from toolkit.harness.stack.link import Link

DATABASE_NAMES = {"mariadb": "MariaDB", "mysql": "MySQL", "postgresql": "PostgreSQL"}


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    description: str

    def through(self, link: Link) -> Self:
        """The same server, addressed by way of a link."""
        return replace(self, host=link.host, port=link.port)


class Proxy(Protocol):
    """Whatever makes links."""

    @property
    def description(self) -> str: ...

    def link(self, server: Server) -> Link: ...


@dataclass(frozen=True)
class DatabaseServer(Server):
    flavour: str
    user: str
    password: str = field(repr=False)

    def url(self, database: str) -> str:
        scheme = flavour_named(self.flavour).scheme
        return f"{scheme}://{self.user}:{self.password}@{self.host}:{self.port}/{quote(database)}"

    def connect(self, database: str | None = None) -> Connection:
        return flavour_named(self.flavour).connect(self, database)

    def create_database(self, name: str) -> None:
        with self.connect() as connection:
            query(connection, phrases(connection).create_database.format(quoted(name)))

    def drop_database(self, name: str) -> None:
        with self.connect() as connection:
            query(connection, phrases(connection).drop_database.format(quoted(name)))


@dataclass(frozen=True)
class SearchServer(Server):
    is_whole: bool = True
    """False for a build that lacks the usual modules."""

    @property
    def is_elasticsearch(self) -> bool:
        return self.description.startswith("Elasticsearch")

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"


def probe_database(host: str, port: int, flavour: str, user: str, password: str) -> DatabaseServer | None:
    """The server, once its admin user can log in."""
    server = DatabaseServer(host, port, "", flavour, user, password)
    try:
        with server.connect() as connection:
            [(version,)] = query(connection, phrases(connection).version)
        server = flavour_named(flavour).application_account(server)
    except flavour_named(flavour).error:
        return None
    return replace(server, description=f"{DATABASE_NAMES[flavour]} {version}")


def probe_search(host: str, port: int) -> SearchServer | None:
    """The server, once it has recovered its cluster state and can create an index."""
    if not _get_json(host, port, "/_cluster/health?wait_for_status=yellow&timeout=1s"):
        return None
    about = _get_json(host, port, "/_nodes/_local?filter_path=nodes.*.version,nodes.*.build_flavor")
    if not about:
        return None
    (node,) = about["nodes"].values()
    # Only Elasticsearch has flavours. conda-forge builds each release from its source, which marks it as a snapshot.
    name = "Elasticsearch" if "build_flavor" in node else "OpenSearch"
    is_whole = _get_json(host, port, "/") is not None
    build = "" if is_whole else " (cut-down build)"
    return SearchServer(host, port, f"{name} {node['version'].removesuffix('-SNAPSHOT')}{build}", is_whole)


def _get_json(host: str, port: int, path: str) -> Any:
    """The body of a successful reply, else None."""
    try:
        with closing(HTTPConnection(host, port, timeout=5)) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            return json.load(reply) if reply.status == 200 else None
    except OSError, HTTPException:
        return None
