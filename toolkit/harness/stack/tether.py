"""Processes and directories that cannot outlive this process, even when it is killed.

Each has a guard: a shell that blocks on a pipe from us. The kernel closes that pipe however we end.
Guards are outside the terminal's foreground group, so Ctrl-C and a signal to our group miss them.
"""

import os
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


def _start_guard(action: str, arguments: Command = ()) -> subprocess.Popen[bytes]:
    # The kernel sends SIGHUP to an orphaned group that has a stopped member.
    script = f"trap '' HUP INT TERM; read -r line; {action}"
    return subprocess.Popen(
        ["/bin/sh", "-c", script, "toolkit-guard", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        process_group=0,
    )


@contextmanager
def tethered(command: Command, **popen_options: Any) -> Iterator[subprocess.Popen[Any]]:
    """Run a command; it and its descendants are killed when the block or this process ends.

    The result is the command's own `Popen`: signal it and read its exit code as usual.
    """
    with _start_guard("kill -s KILL 0") as guard:
        process = subprocess.Popen(
            command, process_group=guard.pid, **{"stdin": subprocess.DEVNULL, **popen_options}
        )
        with process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(guard.pid, signal.SIGKILL)
                process.kill()  # It may have left the group.
                process.wait()


@contextmanager
def afterwards(command: Command) -> Iterator[int]:
    """Run a command when the block or this process ends.

    If this process is killed, the command also waits for every child that inherited the yielded descriptor.
    """
    with _start_guard('exec "$@"', command) as guard:
        assert guard.stdin
        try:
            yield guard.stdin.fileno()
        finally:
            # A line, as a fork of ours may be holding the pipe open.
            guard.communicate(b"\n")


@dataclass(frozen=True)
class Scratch:
    path: Path
    # Give this to a child in `pass_fds`, so that it cannot write to the directory during its removal.
    lease: int


@contextmanager
def scratch_directory(name: str) -> Iterator[Scratch]:
    """A private temporary directory that is removed when the block or this process ends."""
    path = Path(tempfile.gettempdir(), f"toolkit-{name}-{secrets.token_hex(8)}").resolve()
    # The guard comes first, so that a kill between the two leaves nothing.
    with afterwards(["rm", "-rf", path]) as lease:
        path.mkdir(mode=0o700)
        yield Scratch(path, lease)
