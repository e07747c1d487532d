"""toolkit.toml, read into frozen values. Nothing here touches a server."""

from toolkit.config.durations import Duration, parse_duration
from toolkit.config.entities import (
    AncestorsConfig,
    EntityConfig,
    JunctionConfig,
    NodeConfig,
    RelationConfig,
    VectorConfig,
)
from toolkit.config.loading import config_path, load_config, read_toml, read_user_file
from toolkit.config.settings import Config, DatabaseConfig, PollerConfig, SearchConfig, ServerConfig

__all__ = [
    "AncestorsConfig",
    "Config",
    "DatabaseConfig",
    "Duration",
    "EntityConfig",
    "JunctionConfig",
    "NodeConfig",
    "PollerConfig",
    "RelationConfig",
    "SearchConfig",
    "ServerConfig",
    "VectorConfig",
    "config_path",
    "load_config",
    "parse_duration",
    "read_toml",
    "read_user_file",
]
