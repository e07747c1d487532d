"""Log lines on stderr."""

import json
import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum

from toolkit.terminal import fitted, one_line


class LogFormat(StrEnum):
    text = "text"
    json = "json"


class _Lines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z")

    def format(self, record: logging.LogRecord) -> str:
        return fitted(one_line(super().format(record)), sys.stderr)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps({"time": time, "level": record.levelname.lower(), "message": record.getMessage()})


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """A progress bar replaces sys.stderr while it shows, so that lines go above it."""
        with suppress(OSError):
            sys.stderr.write(self.format(record) + "\n")


def start_logging(log_format: LogFormat = LogFormat.text) -> None:
    handler = _Stderr()
    handler.setFormatter(_JsonLines() if log_format is LogFormat.json else _Lines())
    logger = logging.getLogger("toolkit")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
