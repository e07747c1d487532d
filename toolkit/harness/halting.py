"""A toolkit command that pauses itself at its last cue: python -m toolkit.harness.halting JSON_CUES COMMAND...

Watching its log from outside would miss a short step whenever the machine is busy.
"""

import json
import logging
import runpy
import signal
import sys
from typing import Any


class Cues(logging.Handler):
    """Each is met, in its turn, by a log message that holds it or an HTTP request that starts with it."""

    def __init__(self, cues: list[str]) -> None:
        super().__init__()
        self._cues = cues

    def emit(self, record: logging.LogRecord) -> None:
        if self._cues and self._cues[0] in record.getMessage():
            self._advance()

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Python reports a send just before it makes it."""
        if event == "http.client.send" and self._cues and arguments[1].startswith(self._cues[0].encode()):
            self._advance()

    def _advance(self) -> None:
        del self._cues[0]
        if not self._cues:
            signal.raise_signal(signal.SIGSTOP)


if __name__ == "__main__":
    cues = Cues(json.loads(sys.argv.pop(1)))
    logging.getLogger("toolkit").addHandler(cues)
    sys.addaudithook(cues.audit)
    runpy.run_module("toolkit", run_name="__main__")
