"""Servers that one scenario has to itself, because it will kill them. They are local processes on either stack."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Literal, get_args

from toolkit.errors import ConfigError, did_you_mean
from toolkit.harness.stack.cluster import search_cluster
from toolkit.harness.stack.killable import Killable
from toolkit.harness.stack.local_database import launch_database
from toolkit.harness.stack.local_proxy import local_proxy
from toolkit.harness.stack.local_search import VERSIONS, launch_search
from toolkit.harness.stack.replication import Replication, replicated_database
from toolkit.harness.stack.servers import DatabaseServer, SearchServer
from toolkit.harness.stack.stack import Stack

Kind = Literal["shared", "killable", "replicated", "clustered"]


@dataclass
class Arrangement:
    """Whatever it has none of its own of is the run's shared server."""

    stack: Stack
    database: Killable[DatabaseServer] | None = None
    replication: Replication | None = None
    nodes: dict[str, Killable[SearchServer]] = field(default_factory=dict)
    node_urls: dict[str, str] = field(default_factory=dict)


@contextmanager
def arranged(shared: Stack, kind: Kind) -> Iterator[Arrangement]:
    if kind not in get_args(Kind):
        raise ConfigError(f"There are no {kind!r} servers. {did_you_mean(kind, get_args(Kind))}")
    own = Arrangement(shared)
    if kind == "shared":
        yield own
        return
    flavour = "auto" if shared.database.flavour == "mariadb" else shared.database.flavour
    version = next((each for each in VERSIONS if f" {each}." in shared.search.description), None)
    database, search = shared.database, shared.search
    with ExitStack() as cleanup:
        if kind == "killable":
            own.nodes = {"OpenSearch": cleanup.enter_context(launch_search(version))}
            own.database = cleanup.enter_context(launch_database(flavour))
            database = own.database.ready()
        elif kind == "replicated":
            own.replication = cleanup.enter_context(replicated_database(flavour))
            database = own.replication.server
        else:
            own.nodes = cleanup.enter_context(search_cluster(version))
        ready = {name: node.ready() for name, node in own.nodes.items()}
        own.node_urls = {name: node.url for name, node in ready.items()}
        own.stack = cleanup.enter_context(
            Stack("local", database, next(iter(ready.values()), search), local_proxy)
        )
        yield own
