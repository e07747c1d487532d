"""The stack in containers."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import toolkit.harness.stack.elasticsearch as elasticsearch
from toolkit.errors import ConfigError, ToolkitError
from toolkit.harness.stack.docker_engine import ContainerGroup, container_group
from toolkit.harness.stack.images import DATABASE_IMAGES, SEARCH_IMAGES, TOXIPROXY_IMAGE
from toolkit.harness.stack.local_process import LOOPBACK
from toolkit.harness.stack.local_search import SETTINGS
from toolkit.harness.stack.servers import DATABASE_NAMES, Server, probe_database, probe_search
from toolkit.harness.stack.stack import Stack
from toolkit.harness.stack.startup import wait_until_ready
from toolkit.harness.stack.toxiproxy_link import Api, Route, Toxiproxy

_MYSQL_OPTIONS = "--character-set-server=utf8mb4 --max-connections=500"
# For each database: its port, its admin, the variable that sets that one's password, and its options.
_DATABASES = {
    "mariadb": (3306, "root", "MARIADB_ROOT_PASSWORD", _MYSQL_OPTIONS),
    "mysql": (3306, "root", "MYSQL_ROOT_PASSWORD", _MYSQL_OPTIONS),
    "postgresql": (5432, "postgres", "POSTGRES_PASSWORD", "--max_connections=300"),
}
SEARCH_PORT = 9200
TOXIPROXY_PORT = 8474
# A container's ports are published when it starts, so links draw on a fixed set.
LINK_PORTS = range(8600, 8632)

SEARCH_ENVIRONMENT = {
    **SETTINGS,
    "DISABLE_INSTALL_DEMO_CONFIG": "true",
    "DISABLE_SECURITY_PLUGIN": "true",
    "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m",
}


ELASTICSEARCH_ENVIRONMENT = {**SETTINGS, **elasticsearch.SETTINGS, "ES_JAVA_OPTS": "-Xms512m -Xmx512m"}


@contextmanager
def docker_stack(flavour: str, search_version: str) -> Iterator[Stack]:
    flavour = "mariadb" if flavour == "auto" else flavour
    password = secrets.token_hex(16)
    port, admin, variable, options = _DATABASES[flavour]
    with container_group() as group:
        # OpenSearch's image comes with the k-NN plugin.
        environment = (
            ELASTICSEARCH_ENVIRONMENT if search_version == elasticsearch.VERSION else SEARCH_ENVIRONMENT
        )
        node = group.start("The search engine", SEARCH_IMAGES[search_version], [SEARCH_PORT], environment)
        server = group.start(
            DATABASE_NAMES[flavour], DATABASE_IMAGES[flavour], [port], {variable: password}, options
        )
        database = wait_until_ready(
            server,
            partial(probe_database, LOOPBACK, server.published(port), flavour, admin, password),
        )
        search = wait_until_ready(node, partial(probe_search, LOOPBACK, node.published(SEARCH_PORT)))
        upstreams = {database.port: server.address(port), search.port: node.address(SEARCH_PORT)}
        with Stack("docker", database, search, partial(_toxiproxy, group, upstreams)) as stack:
            yield stack


@contextmanager
def _toxiproxy(group: ContainerGroup, upstreams: Mapping[int, str]) -> Iterator[Toxiproxy]:
    container = group.start("Toxiproxy", TOXIPROXY_IMAGE, [TOXIPROXY_PORT, *LINK_PORTS], {})
    api = Api(LOOPBACK, container.published(TOXIPROXY_PORT))
    free = list(LINK_PORTS)

    @contextmanager
    def reserve_route(server: Server) -> Iterator[Route]:
        if server.port not in upstreams:
            raise ConfigError("The Docker stack can link only to its own database and search servers.")
        if not free:
            raise ToolkitError(f"The Docker stack has {len(LINK_PORTS)} links open already. Close one first.")
        port = free.pop(0)
        try:
            yield Route(f"0.0.0.0:{port}", upstreams[server.port], container.published(port))
        finally:
            free.append(port)

    yield Toxiproxy(f"Toxiproxy {wait_until_ready(container, api.probe)}", api, reserve_route)
