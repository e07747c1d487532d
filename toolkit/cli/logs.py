"""Log lines on stderr."""

import logging

from toolkit.terminal import one_line


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return one_line(super().format(record))


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logger = logging.getLogger("toolkit")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
