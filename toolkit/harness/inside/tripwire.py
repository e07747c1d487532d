"""The transform that a scenario's worker runs: the user's own, and then any trap laid for that document.

This module is loaded in the worker. A trap is a file, so it can be laid and lifted while the worker runs.
"""

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from toolkit.harness.subject.usercode import load_reference
from toolkit.harness.workload.stamps import numbers_in

TRAPS_VARIABLE = "TOOLKIT_HARNESS_TRAPS"
"""Names the directory. Only child processes have it, so the runner cannot step on its own trap."""

SPOILER = {"_id": "the scenario spoiled this document", "": "with a field that has no name"}
"""The engine rejects the second even where `ignore_malformed` lets the first pass."""

Transform = Callable[[dict[str, Any]], dict[str, Any] | None]


def sprung_file(trap: Path) -> Path:
    return trap.with_suffix(".sprung")


def with_traps(entity: str, reference: str | None, base_dir: str) -> Transform:
    own: Transform = load_reference(reference, Path(base_dir)) if reference else lambda document: document
    if TRAPS_VARIABLE not in os.environ:
        return own
    directory = Path(os.environ[TRAPS_VARIABLE], entity)

    def transform(built: dict[str, Any]) -> dict[str, Any] | None:
        document = own(built)
        if document is None:
            return None
        for trap in directory.glob("*"):
            if trap.suffix != ".sprung" and int(trap.stem) in numbers_in(repr(document)):
                sprung_file(trap).touch()
                document = _spring(trap, document)
        return document

    return transform


def _spring(trap: Path, document: dict[str, Any]) -> dict[str, Any]:
    match trap.suffix:
        case ".stall":
            while trap.exists():
                time.sleep(0.01)
        case ".raise":
            raise ValueError("the scenario poisoned this document")
        case ".kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case ".reject":
            return document | SPOILER
    return document
