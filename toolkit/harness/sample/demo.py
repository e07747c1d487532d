"""The sample's story, played through the real commands: change a row, and search until the change shows."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from toolkit.config import DatabaseConfig, SearchConfig, load_config
from toolkit.database.session import Database
from toolkit.documents.model.values import Document
from toolkit.harness import LISTENING_TOOLKIT, TOOLKIT
from toolkit.harness.inside.listening import EVENTS_VARIABLE, heard
from toolkit.harness.sample import Sample
from toolkit.harness.stack import Stack, scratch_directory, tethered
from toolkit.harness.stack.local_process import LocalProcess, local_process
from toolkit.harness.stack.startup import failure, wait_until_ready
from toolkit.search.client import SearchClient
from toolkit.search.indexes import Indexes

DATABASE = "demo"
PATIENCE_SECONDS = 60.0
_HITS_SHOWN = 2
_LOOK_INTERVAL_SECONDS = 0.02


class Change(msgspec.Struct, frozen=True):
    title: str
    sql: str
    search: str
    count: str
    """SQL for the number of documents that `search` should find."""


class Story(msgspec.Struct, frozen=True):
    size: int
    seed: int
    show: list[str]
    change: list[Change]


@dataclass(frozen=True)
class Outcome:
    title: str
    sql: str
    search: str
    before: int
    expected: int
    found: int
    hits: list[Document]
    seconds: float
    arrived: bool


class Demo:
    def __init__(self, stack: Stack, sample: Sample) -> None:
        self.story = msgspec.toml.decode((sample.directory / "demo.toml").read_bytes(), type=Story)
        self.settings = {
            "TOOLKIT_CONFIG": str(sample.config_path),
            "TOOLKIT_DATABASE_URL": stack.database.url(DATABASE),
            "TOOLKIT_SEARCH_URL": stack.search.url,
        }
        self._stack = stack
        self._sample = sample
        self._index = load_config(sample.config_path).read_alias(None)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TOOLKIT_")}
        self._environment = inherited | self.settings

    def load(self) -> None:
        self._stack.database.create_database(DATABASE)
        self._sample.load(self._stack.database, DATABASE, self.story.size, self.story.seed)

    def run(self, *arguments: str) -> Any:
        """What a command reports with --json."""
        done = subprocess.run(
            [*TOOLKIT, *arguments, "--json"], env=self._environment, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise failure(f"`toolkit {' '.join(arguments)}` failed", done.stdout + done.stderr)
        return json.loads(done.stdout)

    @contextmanager
    def polling(self) -> Iterator[LocalProcess]:
        with scratch_directory("demo") as scratch:
            events = scratch.path / "events"
            environment = self._environment | {EVENTS_VARIABLE: str(events)}
            with local_process(
                "The poller", [*LISTENING_TOOLKIT, "poll"], scratch, env=environment
            ) as poller:
                wait_until_ready(poller, lambda: heard(events, "poller.started") or None)
                yield poller

    @contextmanager
    def status_page(self) -> Iterator[str]:
        """Gives its address."""
        command = [*TOOLKIT, "status", "--serve", "0", "--json"]
        with tethered(command, env=self._environment, stdout=subprocess.PIPE) as server:
            assert server.stdout
            yield json.loads(server.stdout.readline())["url"]

    def play(self, poller: LocalProcess) -> Iterator[Outcome]:
        with (
            Database(DatabaseConfig(url=self._stack.database.url(DATABASE))).connect() as session,
            closing(SearchClient(SearchConfig(url=self._stack.search.url))) as client,
        ):
            for change in self.story.change:
                before, _ = self._search(client, change.search)
                session.execute(change.sql)
                committed = time.monotonic()
                expected = int(session.value(change.count))
                while True:
                    found, hits = self._search(client, change.search)
                    seconds = round(time.monotonic() - committed, 3)
                    arrived = found == expected and found != before
                    if arrived or seconds > PATIENCE_SECONDS:
                        break
                    if poller.has_exited():
                        raise failure("The poller stopped", poller.log())
                    time.sleep(_LOOK_INTERVAL_SECONDS)
                yield Outcome(
                    change.title, change.sql, change.search, before, expected, found, hits, seconds, arrived
                )

    def _search(self, client: SearchClient, query: str) -> tuple[int, list[Document]]:
        # Otherwise the times would mostly show where the engine was in its one-second refresh cycle.
        Indexes(client).refresh(self._index)
        body = {"size": _HITS_SHOWN, "_source": self.story.show, "track_total_hits": True}
        hits = client.call(client.api.search, index=self._index, body=body, q=query)["hits"]
        return hits["total"]["value"], [hit["_source"] for hit in hits["hits"]]
