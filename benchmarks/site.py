"""A loaded database with its config, and a stopwatch for whole processes."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from toolkit.config import load_config
from toolkit.deployment import Deployment
from toolkit.harness.stack import DatabaseServer, SearchServer, tethered

TOOLKIT = str(Path(sys.executable).with_name("toolkit"))

# A child's peak memory starts from its parent's, so a small process stands between.
_STOPWATCH = """
import json, os, sys, time
started = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(json.dumps([time.perf_counter() - started, usage.ru_maxrss / 1024]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float


class Servers(NamedTuple):
    database: DatabaseServer
    search: SearchServer
    directory: Path


def timed(
    command: Sequence[str], environment: Mapping[str, str], directory: Path, expect: int | None = 0
) -> Run:
    done = subprocess.run(
        [sys.executable, "-S", "-c", _STOPWATCH, *command],
        env={**os.environ, **environment},
        cwd=directory,
        capture_output=True,
        text=True,
    )
    # With no expectation, a command may find a problem but must do its job.
    if done.returncode not in ((0, 1) if expect is None else (expect,)):
        raise RuntimeError(f"{' '.join(command)} exited {done.returncode}:\n{done.stderr[-3000:]}")
    return Run(*json.loads(done.stdout))


@dataclass
class Site:
    servers: Servers
    name: str
    config_path: Path
    entity: str
    peak_megabytes: float = 0

    def __post_init__(self) -> None:
        database_url, search_url = self.servers.database.url(self.name), self.servers.search.url
        self.environment = {
            "TOOLKIT_CONFIG": str(self.config_path),
            "TOOLKIT_DATABASE_URL": database_url,
            "TOOLKIT_SEARCH_URL": search_url,
        }
        config, replace = load_config(self.config_path), msgspec.structs.replace
        servers = {
            "database": replace(config.database, url=database_url),
            "search": replace(config.search, url=search_url),
        }
        self.deployment = Deployment(replace(config, **servers))
        self.session = self.deployment.database.connect(timeout=3600)
        self.index = config.read_alias(self.entity)
        self.size = self.deployment.registry.entity(self.entity, self.session).keys.count(self.session)

    def toolkit(self, *arguments: str, expect: int | None = 0) -> Run:
        run = timed([TOOLKIT, *arguments], self.environment, self.servers.directory, expect)
        self.peak_megabytes = max(self.peak_megabytes, run.megabytes)
        return run

    @contextmanager
    def poller(self, *arguments: str) -> Iterator[subprocess.Popen[Any]]:
        options = {
            "env": os.environ | self.environment,
            "stderr": subprocess.PIPE,
            "stdout": subprocess.DEVNULL,
        }
        with tethered([TOOLKIT, "poll", *arguments], **options) as process:
            # Its first line, whatever it says, comes once it holds the lock.
            assert process.stderr and process.stderr.readline() and process.poll() is None
            yield process

    def drop_indexes(self) -> None:
        self.deployment.search.call(self.deployment.search.api.indices.delete, index="*")

    def empty_index(self) -> None:
        self.drop_indexes()
        self.toolkit("init")

    def require_full_index(self) -> None:
        """A run that indexed less than everything has no meaningful time."""
        self.deployment.indexes.refresh(self.index)
        if (found := self.deployment.indexes.count(self.index)) != self.size:
            raise RuntimeError(f"{self.index} has {found} documents, not {self.size}")

    def close(self) -> None:
        self.drop_indexes()
        self.session.close()
        self.servers.database.drop_database(self.name)
