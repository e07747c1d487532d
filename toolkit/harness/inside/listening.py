"""`toolkit`, with its named events written to a file, and able to pause itself at one.

Watching from outside would miss a short step whenever the machine is busy.
"""

import json
import os
import runpy
import signal
import sys
from pathlib import Path
from typing import Any

from toolkit import events

EVENTS_VARIABLE = "TOOLKIT_HARNESS_EVENTS"
"""Names the file."""
CUES_VARIABLE = "TOOLKIT_HARNESS_CUES"
"""A JSON list. Each cue is met in its turn, and the process pauses at the last."""


def is_request(cue: str) -> bool:
    """Such as "POST /_aliases". Any other cue is the name of an event."""
    return " /" in cue


def heard(path: Path, event: events.Event) -> list[str]:
    """The subject of each such event so far."""
    # The last line may be half written.
    *lines, _ = path.read_text().split("\n") if path.exists() else [""]
    return [subject for name, subject in map(json.loads, lines) if name == event]


class _Listener:
    def __init__(self, path: Path, cues: list[str]) -> None:
        self._path = path
        self._cues = cues

    def on_event(self, event: events.Event, subject: str) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps([event, subject]) + "\n")
        if self._cues and self._cues[0] == event:
            self._advance()

    def on_audit(self, action: str, arguments: tuple[Any, ...]) -> None:
        """Python reports a send just before it makes it."""
        if action == "http.client.send" and self._cues and arguments[1].startswith(self._cues[0].encode()):
            self._advance()

    def _advance(self) -> None:
        del self._cues[0]
        if not self._cues:
            signal.raise_signal(signal.SIGSTOP)


def listen() -> None:
    cues = json.loads(os.environ.get(CUES_VARIABLE, "[]"))
    listener = _Listener(Path(os.environ[EVENTS_VARIABLE]), cues)
    events.listeners.append(listener.on_event)
    if any(map(is_request, cues)):
        sys.addaudithook(listener.on_audit)


if __name__ == "__main__":
    listen()
    runpy.run_module("toolkit", run_name="__main__")
