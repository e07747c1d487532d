"""A server as a process of this machine."""

import os
import pwd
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


def hand_to_nobody(name: str, directory: Path, prefix: Path) -> dict[str, Any]:
    """For a server that refuses to run as root. Returns the `Popen` options that then run it as nobody."""
    if os.geteuid() != 0:
        return {}
    for variable, needed in {"TOOLKIT_CACHE_DIR": prefix, "TMPDIR": directory}.items():
        closed = [parent for parent in needed.parents if not parent.stat().st_mode & 0o001]
        if closed:
            raise ToolkitError(
                f"{name} refuses to run as root, and no other user can enter {closed[-1]}. "
                f"Set {variable} to a directory outside it."
            )
    nobody = pwd.getpwnam("nobody")
    for path in [*directory.rglob("*"), directory]:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
