"""Containers by testcontainers, on a network of their own, published on loopback only."""

import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from docker.errors import DockerException, ImageNotFound
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient
from testcontainers.core.network import Network

from toolkit.errors import ToolkitError
from toolkit.harness.stack import docker_sweep
from toolkit.harness.stack.images import Image
from toolkit.harness.stack.local_process import LOOPBACK
from toolkit.harness.stack.startup import failure
from toolkit.harness.stack.tether import afterwards

LABEL = "reindex-toolkit.stack"
# An absent engine fails at once, so only a busy one uses this up.
PING_SECONDS = 20


def engine_problem() -> str | None:
    """Why Docker cannot run the stack, or None if it can."""
    try:
        engine = DockerClient(timeout=PING_SECONDS)
        with closing(engine.client):
            engine.client.ping()
            host, mode = engine.host(), engine.get_connection_mode()
    except DockerException, OSError:
        return "No Docker engine answers"
    except ValueError as error:
        return f"testcontainers cannot use its settings: {error}"
    if host not in ("localhost", LOOPBACK):
        return f"The Docker engine is on {host}, whose loopback ports cannot be reached from here"
    # With the engine's socket mounted into a container, its host is still given as localhost.
    if not mode.use_mapped_port:
        return "This runs in another container of the Docker engine, which cannot reach its loopback ports"
    return None


@dataclass(frozen=True)
class Container:
    name: str
    _handle: Any

    def has_exited(self) -> bool:
        self._handle.reload()
        return bool(self._handle.status in ("exited", "dead"))

    def log(self) -> str:
        return str(self._handle.logs().decode(errors="replace"))

    def address(self, port: int) -> str:
        """Where the group's other containers reach a port. Names would need the engine's DNS."""
        self._handle.reload()
        [network] = self._handle.attrs["NetworkSettings"]["Networks"].values()
        return f"{network['IPAddress']}:{port}"

    def published(self, port: int) -> int:
        self._handle.reload()
        bindings = self._handle.ports.get(f"{port}/tcp")
        if bindings:
            return int(bindings[0]["HostPort"])
        raise failure(f"{self.name} stopped while starting", self.log())


@dataclass(frozen=True)
class ContainerGroup:
    network: Network
    labels: dict[str, str]

    def start(
        self,
        name: str,
        image: Image,
        ports: Sequence[int],
        environment: Mapping[str, str],
        command: str | None = None,
    ) -> Container:
        container: Any = DockerContainer(
            image.reference,
            command=command,
            env=dict(environment),
            network=self.network,
            labels=self.labels,
        )
        # testcontainers' own methods publish on every interface.
        container.ports = {f"{port}/tcp": (LOOPBACK, None) for port in ports}
        try:
            _announce_download(container)
            container.start()
        except (DockerException, OSError) as error:
            raise ToolkitError(
                f"Docker could not start {container.image}: {getattr(error, 'explanation', None) or error}\n"
                f"Set {image.variable} to an image that it can get, or use the local stack."
            ) from error
        return Container(name, container.get_wrapped_container())


def _announce_download(container: DockerContainer) -> None:
    try:
        container.get_docker_client().client.images.get(container.image)
    except ImageNotFound:
        print(f"Downloading {container.image} (first run only)", file=sys.stderr, flush=True)


@contextmanager
def container_group() -> Iterator[ContainerGroup]:
    """Everything started in the group is removed when the block or this process ends."""
    problem = engine_problem()
    if problem:
        raise ToolkitError(f"{problem}. Mend that, or use the local stack.")
    owner = secrets.token_hex(8)
    labels = {LABEL: owner}
    # The sweep stands in for testcontainers' reaper, which listens on every interface.
    reaper_was_disabled = testcontainers_config.ryuk_disabled
    testcontainers_config.ryuk_disabled = True
    try:
        with afterwards([sys.executable, "-P", docker_sweep.__file__, f"{LABEL}={owner}"]):
            try:
                network = Network(docker_network_kw={"labels": labels}).create()
            except (DockerException, OSError) as error:
                raise ToolkitError(
                    f"Docker could not create a network: {error}. Use the local stack."
                ) from error
            yield ContainerGroup(network, labels)
    finally:
        testcontainers_config.ryuk_disabled = reaper_was_disabled
