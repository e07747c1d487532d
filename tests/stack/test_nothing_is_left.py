"""However the owner of a stack ends, its processes, containers and directories go with it."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest
from testcontainers.core.docker_client import DockerClient

from tests.stack.support import DOCKER, descendants, needs_proc, running
from tests.support.waiting import wait_until
from toolkit.harness.stack import scratch_directory, tethered
from toolkit.harness.stack.docker_engine import LABEL

pytestmark = needs_proc

OWNER = """
import json, signal, sys
from toolkit.harness.stack import start_stack

signal.signal(signal.SIGINT, signal.default_int_handler)
with start_stack(sys.argv[1]) as stack:
    link = stack.link(stack.database)
    try:
        print(json.dumps([stack.database.port, stack.search.port, link.port]), flush=True)
        if input() == "raise":
            raise RuntimeError("the owner failed")
    except KeyboardInterrupt:
        stack.database.through(link).connect().close()
        print("servers outlasted Ctrl-C", flush=True)
        raise
"""
EXIT_CODES = {"return": 0, "raise": 1, "SIGINT": -signal.SIGINT, "SIGKILL": -signal.SIGKILL}


@pytest.fixture
def temporary():
    with scratch_directory("test") as scratch:
        scratch.path.chmod(0o755)  # Under root, OpenSearch runs as another user.
        directory = scratch.path / "with a space"
        directory.mkdir()
        directory.chmod(0o755)
        yield directory


def start_owner(kind, temporary):
    return tethered(
        [sys.executable, "-c", OWNER, kind],
        env={**os.environ, "TMPDIR": str(temporary)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def docker_objects_behind(port):
    """A function that lists what remains of the stack that publishes this port."""
    client = DockerClient().client
    [owner] = [
        container.labels[LABEL]
        for container in client.containers.list(filters={"label": LABEL}, ignore_removed=True)
        if [{"HostIp": "127.0.0.1", "HostPort": str(port)}] in container.ports.values()
    ]
    filters = {"label": f"{LABEL}={owner}"}
    return lambda: client.api.containers(all=True, filters=filters) + client.api.networks(filters=filters)


@pytest.mark.parametrize("ending", EXIT_CODES)
@pytest.mark.parametrize("kind", ["local", DOCKER])
@pytest.mark.slow
def test_nothing_is_left(kind, ending, temporary):
    with start_owner(kind, temporary) as owner:
        ports = json.loads(owner.stdout.readline())
        processes = descendants(owner.pid)
        stored = docker_objects_behind(ports[0]) if kind == "docker" else lambda: list(temporary.iterdir())
        assert all(map(listening, ports)) and running(processes) and stored()

        if ending.startswith("SIG"):
            # To the whole group, as a terminal or a CI runner sends it.
            os.killpg(os.getpgid(owner.pid), signal.Signals[ending])
        else:
            print(ending, file=owner.stdin, flush=True)
        assert owner.wait() == EXIT_CODES[ending]

        if ending == "SIGKILL":
            wait_until(lambda: not running(processes))
        if ending == "SIGINT":
            assert owner.stdout.readline() == "servers outlasted Ctrl-C\n"
        assert not running(processes)
        assert not stored()
        assert not any(map(listening, ports))


def test_nothing_is_left_after_a_kill_during_the_start(temporary):
    with start_owner("local", temporary) as owner:
        wait_until(lambda: list(temporary.glob("toolkit-m*/data")), timeout=300)
        processes = descendants(owner.pid)
        owner.kill()
        wait_until(lambda: not running(processes) and not list(temporary.iterdir()))
