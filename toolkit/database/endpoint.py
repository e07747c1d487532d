"""The server that `database.url` names."""

import re
import socket
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any
from urllib.parse import unquote

from toolkit.config import DatabaseConfig
from toolkit.config.urls import malformed_url, parse_url
from toolkit.errors import ConfigError

_URL_FORM = "mysql://USER:PASSWORD@HOST/DATABASE or postgresql://USER:PASSWORD@HOST/DATABASE"
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|/.*")


class Endpoint(ABC):
    address: str

    def __init__(self, config: DatabaseConfig, schemes: Collection[str]) -> None:
        if not config.url:
            raise ConfigError(f"Set database.url in the config, or TOOLKIT_DATABASE_URL, to {_URL_FORM}.")
        url = parse_url(config.url, schemes)
        if not url or not url.path[1:]:
            raise malformed_url("database.url", _URL_FORM)
        self._config, self._url = config, url
        self.database = unquote(url.path[1:])
        self._host = url.host or "localhost"

    @property
    def route(self) -> str:
        """The address, in a form that means the same server on every host."""
        return (
            f"{self.address} on {socket.gethostname()}" if _LOOPBACK.fullmatch(self._host) else self.address
        )

    @abstractmethod
    def dial(self, seconds: int, table_wait: int | None) -> Any:
        """A connection of the driver's, with the session's settings made."""
