"""Three search nodes on this machine, as one cluster."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import toolkit.harness.stack.elasticsearch as elasticsearch
from toolkit.harness.stack.killable import Killable
from toolkit.harness.stack.local_process import LOOPBACK, reserved_port
from toolkit.harness.stack.local_search import launch_search
from toolkit.harness.stack.servers import SearchServer

NODE_NAMES = ("node-1", "node-2", "node-3")


@contextmanager
def search_cluster(version: str | None) -> Iterator[dict[str, Killable[SearchServer]]]:
    with ExitStack() as cleanup:
        ports = {name: cleanup.enter_context(reserved_port()) for name in NODE_NAMES}
        is_elasticsearch = version == elasticsearch.VERSION
        shared = {
            "cluster.name": f"toolkit-{secrets.token_hex(4)}",
            "discovery.type": "multi-node" if is_elasticsearch else "zen",
            "discovery.seed_hosts": [f"{LOOPBACK}:{port}" for port in ports.values()],
            f"cluster.initial_{'master' if is_elasticsearch else 'cluster_manager'}_nodes": NODE_NAMES,
        }
        yield {
            name: cleanup.enter_context(
                launch_search(version, shared | {"node.name": name, "transport.port": port})
            )
            for name, port in ports.items()
        }
