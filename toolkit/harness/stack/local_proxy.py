"""Toxiproxy from the machine or built by Go, and the relay where there is neither."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.harness.stack.cache import cached, is_cached
from toolkit.harness.stack.local_process import LOOPBACK, local_process, reserved_port
from toolkit.harness.stack.relay import Relay
from toolkit.harness.stack.servers import Proxy, Server
from toolkit.harness.stack.startup import failure, wait_until_ready
from toolkit.harness.stack.tether import scratch_directory
from toolkit.harness.stack.toxiproxy_link import Api, Route, Toxiproxy

VERSION = "2.11.0"
MODULE = "github.com/Shopify/toxiproxy/v2"


@contextmanager
def local_proxy() -> Iterator[Proxy]:
    try:
        program = toxiproxy_program()
    except ToolkitError as error:
        print(f"{error}\nUsing the built-in relay for network faults.", file=sys.stderr)
    else:
        with local_toxiproxy(program) as toxiproxy:
            yield toxiproxy
        return
    yield Relay()


def toxiproxy_program() -> Path:
    installed = shutil.which("toxiproxy-server")
    if installed:
        return Path(installed).absolute()
    if not shutil.which("go") and not is_cached(f"toxiproxy-{VERSION}"):
        raise ToolkitError("Neither toxiproxy-server nor Go, which can build it, is on PATH.")
    return cached(f"toxiproxy-{VERSION}", _build, doing="Building") / "server"


def _build(target: Path) -> None:
    # Without the flag, the server reports its version as "git".
    command = ["go", "install", f"-ldflags=-X {MODULE}.Version={VERSION}", f"{MODULE}/cmd/server@v{VERSION}"]
    with scratch_directory("go") as scratch:
        environment = {**os.environ, "GOBIN": str(target), "GOTMPDIR": str(scratch.path), "CGO_ENABLED": "0"}
        with local_process("Go", command, scratch, env=environment) as go:
            if go.process.wait() != 0:
                raise failure("Go could not build Toxiproxy", go.log())


@contextmanager
def local_toxiproxy(program: Path) -> Iterator[Toxiproxy]:
    with scratch_directory("toxiproxy") as scratch, reserved_port() as port:
        command = [str(program), "-host", LOOPBACK, "-port", str(port)]
        with local_process("Toxiproxy", command, scratch, env={"LOG_LEVEL": "error"}) as server:
            api = Api(LOOPBACK, port)
            yield Toxiproxy(f"Toxiproxy {wait_until_ready(server, api.probe)}", api, _reserve_route)


@contextmanager
def _reserve_route(server: Server) -> Iterator[Route]:
    with reserved_port() as port:
        yield Route(f"{LOOPBACK}:{port}", f"{server.host}:{server.port}", port)
