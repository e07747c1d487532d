"""Remove the containers, volumes and network that carry a label. Runs as a script once their owner ends."""

import sys
from contextlib import suppress

import docker


def sweep(label: str) -> None:
    client = docker.from_env()
    for container in client.containers.list(all=True, filters={"label": label}, ignore_removed=True):
        with suppress(docker.errors.NotFound):
            container.remove(force=True, v=True)
    for network in client.networks.list(filters={"label": label}):
        network.remove()


if __name__ == "__main__":
    sweep(sys.argv[1])
