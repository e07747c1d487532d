"""Keep a search index equal to a SQL database through a transactional outbox."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolkit.capture.api import Outbox
    from toolkit.documents.usercode.own_builder import Builder
    from toolkit.errors import ConfigError, Parked, TimedOut, ToolkitError

__all__ = ["Builder", "ConfigError", "Outbox", "Parked", "TimedOut", "ToolkitError", "read_alias"]

# Imported on first use, so that the command line starts fast.
_HOMES = {
    "Builder": "toolkit.documents.usercode.own_builder",
    "ConfigError": "toolkit.errors",
    "Outbox": "toolkit.capture.api",
    "Parked": "toolkit.errors",
    "TimedOut": "toolkit.errors",
    "ToolkitError": "toolkit.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def read_alias(entity_type: str | None = None, config: str | os.PathLike[str] | None = None) -> str:
    """The name to search for an entity type's documents. It stays the same across rebuilds."""
    from toolkit.config import load_config

    return load_config(config).read_alias(entity_type)
