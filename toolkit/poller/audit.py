"""Keep the audit running while this poller leads.

It is a process of its own, so that an edit never waits for its Python, and a document that kills it leaves
the poller working.
"""

import logging
import subprocess
import time
from contextlib import ExitStack

from toolkit.backoff import backoff_seconds
from toolkit.config import Config
from toolkit.poller.helper import helper_process

log = logging.getLogger(__name__)

_MODULE = "toolkit.cli.audit"
_LONGEST_REST = 300


class AuditProcess:
    def __init__(self, log_format: str) -> None:
        self._log_format = log_format
        self._process: subprocess.Popen[bytes] | None = None
        self._config: Config | None = None
        self._running = ExitStack()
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
        """Its place is in the database, so nothing is lost."""
        self._running.close()
        self._process = None

    def _start(self, config: Config) -> None:
        self._config, self._started_at = config, time.monotonic()
        try:
            self._process = self._running.enter_context(helper_process(_MODULE, (config, self._log_format)))
        except OSError as error:
            self._note_death(error)

    def _note_death(self, cause: object) -> None:
        has_run_long = time.monotonic() - self._started_at > _LONGEST_REST
        self._deaths = 1 if has_run_long else self._deaths + 1
        self._start_after = time.monotonic() + backoff_seconds(self._deaths, _LONGEST_REST)
        log.error("The audit's process ended (%s). It will be started again.", cause)
