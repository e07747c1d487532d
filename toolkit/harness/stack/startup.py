"""Waiting for a server to answer, and saying why it did not."""

import re
import time
from collections.abc import Callable
from typing import Protocol

from toolkit.errors import ToolkitError

START_SECONDS = 180
PROBE_INTERVAL_SECONDS = 0.03
TELLING = re.compile(r"error|exception|fatal|caused by|unrecognized|invalid|cannot|could not", re.IGNORECASE)
NOISE = re.compile(r"^\s+at |^\s+\.\.\. |\[(Note|Warning)\]|\bINFO\b|Aborting$")


class Starting(Protocol):
    @property
    def name(self) -> str: ...

    def has_exited(self) -> bool: ...

    def log(self) -> str: ...


def wait_until_ready[Ready](server: Starting, probe: Callable[[], Ready | None]) -> Ready:
    deadline = time.monotonic() + START_SECONDS
    while (ready := probe()) is None:
        if server.has_exited():
            raise failure(f"{server.name} stopped while starting", server.log())
        if time.monotonic() > deadline:
            raise failure(f"{server.name} did not answer within {START_SECONDS} s", server.log())
        time.sleep(PROBE_INTERVAL_SECONDS)
    return ready


def failure(what: str, log: str) -> ToolkitError:
    """An error that quotes the first lines of the log to name a problem, or else its last lines."""
    lines = list(dict.fromkeys(line.strip() for line in log.splitlines() if not NOISE.search(line)))
    lines = [line for line in lines if line]
    telling = [line for line in lines if TELLING.search(line)][:4] or lines[-4:]
    if not telling:
        return ToolkitError(f"{what}, and logged nothing. Check that the machine has memory to spare.")
    return ToolkitError("\n  ".join([f"{what}. Its log says:", *(line[:300] for line in telling)]))
