"""Keep the audit running while this poller leads.

It is a process of its own, so that an edit never waits for its Python, and a document that kills it leaves
the poller working.
"""

import logging
import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress

from toolkit.backoff import backoff_seconds
from toolkit.config import Config

log = logging.getLogger(__name__)

_PROGRAM = (sys.executable, "-P", "-m", "toolkit.cli.audit")
_LONGEST_REST = 300


class AuditProcess:
    def __init__(self, log_format: str) -> None:
        self._log_format = log_format
        self._process: subprocess.Popen[bytes] | None = None
        self._config: Config | None = None
        self._deaths = 0
        self._started_at = self._start_after = 0.0

    def keep_running(self, config: Config) -> None:
        if config != self._config:
            self.close()
        if self._process and self._process.poll() is not None:
            self._note_death(self._process.returncode)
            self.close()
        if self._process is None and config.poller.audit_share and time.monotonic() >= self._start_after:
            self._start(config)

    def close(self) -> None:
        if self._process:
            # Its place is in the database, so nothing is lost.
            with suppress(OSError), self._process:
                self._process.kill()
            self._process = None

    def _start(self, config: Config) -> None:
        self._config, self._started_at = config, time.monotonic()
        # It must find this very toolkit, however that was started.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            self._process = subprocess.Popen(
                [*_PROGRAM, self._log_format],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=environment,
            )
            assert self._process.stdin
            # The pipe then stays open. Its end tells the audit that the poller has gone.
            pickle.dump(config, self._process.stdin)
            self._process.stdin.flush()
        except OSError as error:
            self._note_death(error)
            self.close()

    def _note_death(self, cause: object) -> None:
        has_run_long = time.monotonic() - self._started_at > _LONGEST_REST
        self._deaths = 1 if has_run_long else self._deaths + 1
        self._start_after = time.monotonic() + backoff_seconds(self._deaths, _LONGEST_REST)
        log.error("The audit's process ended (%s). It will be started again.", cause)
