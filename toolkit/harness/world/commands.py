"""Workers and other toolkit commands, pointed at the scenario's servers and at no others."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from toolkit.harness.checker.history import History
from toolkit.harness.inside.listening import CUES_VARIABLE
from toolkit.harness.inside.tripwire import TRAPS_VARIABLE
from toolkit.harness.world.processes import Process


@dataclass(frozen=True)
class Addresses:
    database_url: str
    search_url: str


class Commands:
    def __init__(
        self, config_path: Path, traps: Path, linked: Addresses, direct: Addresses, history: History
    ) -> None:
        self._config_path, self._traps, self._history = config_path, traps, history
        self._linked, self._direct = linked, direct
        self._names = Counter[str]()
        self._cleanup = ExitStack()

    def process(
        self,
        name: str,
        command: Sequence[str],
        *,
        direct: bool = False,
        cues: Sequence[str] = (),
        database_url: str | None = None,
        addresses: Addresses | None = None,
        before_start: Callable[[], object] = lambda: None,
    ) -> Process:
        """Not yet started. With `direct`, it goes around the links and their faults."""
        addresses = addresses or (self._direct if direct else self._linked)
        environment = os.environ | {
            "TOOLKIT_CONFIG": str(self._config_path),
            "TOOLKIT_DATABASE_URL": database_url or addresses.database_url,
            "TOOLKIT_SEARCH_URL": addresses.search_url,
            TRAPS_VARIABLE: str(self._traps),
            CUES_VARIABLE: json.dumps(cues),
        }
        self._names[name] += 1
        name += f"-{self._names[name]}" if self._names[name] > 1 else ""
        process = Process(name, command, environment, self._config_path.parent, self._history, before_start)
        self._cleanup.callback(process.close)
        return process

    def close(self) -> None:
        self._cleanup.close()
