"""An application's config at work on throwaway servers, for the length of one of its tests."""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

import tomli_w

from toolkit.capture.api import Outbox
from toolkit.config import load_config
from toolkit.config.loading import config_from
from toolkit.deployment import Deployment
from toolkit.harness import TOOLKIT
from toolkit.harness.stack import Stack, scratch_directory
from toolkit.harness.stack.local_process import local_process
from toolkit.harness.stack.startup import failure
from toolkit.harness.subject.subjects import load_dumps, read_dumps, without_servers
from toolkit.harness.world import provisioning
from toolkit.operations.searching import find_text

# A document that fails should fail its test at once, and the audit would hide a write that was never signalled.
_POLLER = {"retry_delays": [], "audit_share": 0, "max_idle_wait": "20ms"}


def needs_vectors(config_path: Path) -> bool:
    return any(
        entity.vector for entity in config_from(without_servers(config_path), config_path).entity.values()
    )


class Testbed:
    # pytest would otherwise take it for a class of tests.
    __test__ = False

    def __init__(self, servers: Stack, config_path: Path, directory: Path) -> None:
        self._servers = servers
        self._database = f"test_{secrets.token_hex(4)}"
        self._cleanup = ExitStack()
        self.database_url = servers.database.url(self._database)
        self.search_url = servers.search.url
        self._config_path = directory / "toolkit.toml"
        self.environment = {
            "TOOLKIT_CONFIG": str(self._config_path),
            "TOOLKIT_DATABASE_URL": self.database_url,
            "TOOLKIT_SEARCH_URL": self.search_url,
        }
        theirs = without_servers(config_path)
        ours = {"base_dir": str(config_from(theirs, config_path).base_dir), "poller": _POLLER}
        self._config_path.write_text(tomli_w.dumps(theirs | ours), encoding="utf-8")

    def load(self, dump_paths: Sequence[Path]) -> None:
        load_dumps(read_dumps(dump_paths), self._servers.database, self._database)

    def start(self, *, triggers: bool) -> None:
        """`environment` must be this process's by now."""
        self._config = load_config(self._config_path)
        self._deployment = Deployment(self._config)
        self._cleanup.enter_context(closing(self._deployment.search))
        self._cleanup.callback(self._delete_indexes)
        provisioning.init(self._config, triggers=triggers)
        scratch = self._cleanup.enter_context(scratch_directory("poller"))
        self._poller = self._cleanup.enter_context(local_process("The poller", [*TOOLKIT, "poll"], scratch))
        provisioning.backfill(self._config)

    def wait(self, entity_type: str | None = None, timeout: float | str = 30) -> None:
        """Return once every committed write can be searched. Raises Parked or TimedOut, with the poller's log."""
        if self._poller.has_exited():
            raise failure("The poller stopped", self._poller.log())
        try:
            Outbox(self._config).wait(entity_type, timeout)
        except Exception as error:
            error.add_note(self._poller.log())
            raise

    def search(self, query: str, entity_type: str | None = None, limit: int = 100) -> dict[str, Any]:
        """The documents that `toolkit search` would find, by id."""
        found = find_text(self._deployment, self._config.entity_name(entity_type), query, limit)
        return {hit.id: hit.document for hit in found.hits}

    def _delete_indexes(self) -> None:
        indexes = self._deployment.indexes
        for entity in self._config.entity.values():
            for name in indexes.generations(entity.index):
                indexes.delete(name)

    def __enter__(self) -> Self:
        self._servers.database.create_database(self._database)
        self._cleanup.callback(self._servers.database.drop_database, self._database)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
