"""Choosing between containers and local processes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from toolkit.errors import ConfigError, did_you_mean
from toolkit.harness.stack.local_database import check_flavour, local_database
from toolkit.harness.stack.local_proxy import local_proxy
from toolkit.harness.stack.local_search import checked_version, launch_search
from toolkit.harness.stack.stack import Stack

KINDS = ("auto", "local", "docker")


def start_stack(
    kind: str = "auto",
    database: str = "auto",
    search_version: str | None = None,
    *,
    engine: str | None = None,
    vectors: bool = False,
) -> AbstractContextManager[Stack]:
    """Empty servers that last as long as the block. With `vectors`, OpenSearch has its k-NN plugin."""
    if kind not in KINDS:
        raise ConfigError(f"Unknown stack {kind!r}. {did_you_mean(kind, KINDS)}")
    check_flavour(database)
    version = checked_version(search_version, engine)
    if kind != "local":
        # testcontainers is slow to import.
        from toolkit.harness.stack.docker_engine import engine_problem
        from toolkit.harness.stack.docker_stack import docker_stack

        if kind == "docker" or engine_problem() is None:
            return docker_stack(database, version)
    return _local_stack(database, version, vectors)


@contextmanager
def _local_stack(flavour: str, search_version: str, vectors: bool) -> Iterator[Stack]:
    with (
        launch_search(search_version, vectors=vectors) as node,
        local_database(flavour) as database,
        Stack("local", database, node.ready(), local_proxy) as stack,
    ):
        yield stack
