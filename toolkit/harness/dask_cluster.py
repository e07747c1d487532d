"""A throwaway Dask scheduler and its workers, on loopback, for tests and benchmarks."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from toolkit.harness.stack import tethered

_DASK = (sys.executable, "-m", "dask")
_LOOPBACK_ONLY = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def dask_scheduler(directory: Path) -> Iterator[str]:
    """Gives its address."""
    file = directory / "scheduler.json"
    file.unlink(missing_ok=True)
    with tethered(
        [*_DASK, "scheduler", *_LOOPBACK_ONLY, "--port", "0", "--scheduler-file", str(file)], **_QUIET
    ) as process:
        while not (file.exists() and file.read_text().endswith("}")):
            if process.poll() is not None:
                raise RuntimeError("The Dask scheduler did not start.")
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"]


def dask_worker(
    address: str, environment: Mapping[str, str], directory: Path
) -> AbstractContextManager[subprocess.Popen[Any]]:
    command = [*_DASK, "worker", address, *_LOOPBACK_ONLY, "--nthreads", "1", "--no-nanny"]
    return tethered(command, env=environment, cwd=directory, **_QUIET)
