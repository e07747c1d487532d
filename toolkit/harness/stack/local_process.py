"""A server as a process of this machine."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.harness.stack.tether import Command, Scratch, tethered

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class LocalProcess:
    name: str
    process: subprocess.Popen[bytes]
    log_file: Path

    def has_exited(self) -> bool:
        return self.process.poll() is not None

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")


@contextmanager
def local_process(name: str, command: Command, scratch: Scratch, **options: Any) -> Iterator[LocalProcess]:
    log_file = scratch.path / "output.log"
    with ExitStack() as cleanup:
        log = cleanup.enter_context(log_file.open("wb"))
        try:
            process = cleanup.enter_context(
                tethered(
                    command, cwd=scratch.path, stdout=log, stderr=log, pass_fds=[scratch.lease], **options
                )
            )
        except OSError as error:
            raise ToolkitError(f"Could not run {name}: {error}.") from error
        yield LocalProcess(name, process, log_file)


@contextmanager
def reserved_port() -> Iterator[int]:
    """A free port that Linux gives to nobody else during the block, even while nothing listens on it."""
    with socket.socket() as placeholder:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind((LOOPBACK, 0))
        port = placeholder.getsockname()[1]
        if sys.platform != "linux":
            placeholder.close()  # Only Linux lets the server bind beside it.
        yield port
