"""The config's sections and their defaults. docs/config.md explains each key."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from toolkit.config.durations import Duration
from toolkit.config.entities import EntityConfig
from toolkit.errors import ConfigError, did_you_mean

Positive = Annotated[int, Meta(gt=0)]


class ServerConfig(Struct, frozen=True, kw_only=True):
    password_env: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None


class DatabaseConfig(ServerConfig, frozen=True, kw_only=True):
    url: str = ""
    tls: bool = False
    timeout: Duration = Duration(120)


class SearchConfig(ServerConfig, frozen=True, kw_only=True):
    url: str | tuple[str, ...] = ()
    timeout: Duration = Duration(30)
    gc_deletes: Duration = Duration(600)
    bulk_documents: Positive = 4000
    bulk_bytes: Positive = 5 * 2**20
    max_document_bytes: Positive = 32 * 2**20


class PollerConfig(Struct, frozen=True, kw_only=True):
    batch: Positive = 2000
    cascade_ids: Positive = 3000
    # retry_count is a TINYINT UNSIGNED.
    retry_delays: Annotated[tuple[Duration, ...], Meta(max_length=254)] = (
        Duration(30),
        Duration(120),
        Duration(480),
    )
    max_idle_wait: Duration = Duration(0.25)
    max_backoff: Duration = Duration(5)
    stuck_after: Duration = Duration(60)
    retention: Duration = Duration(86400)
    lock_name: Annotated[str, Meta(min_length=1, max_length=64)] | None = None
    lock_timeout: Duration = Duration(20)
    audit_share: Annotated[float, Meta(ge=0, le=1)] = 0.01


class Config(Struct, frozen=True, kw_only=True):
    path: Path
    base_dir: Path
    database: DatabaseConfig = DatabaseConfig()
    search: SearchConfig = SearchConfig()
    poller: PollerConfig = PollerConfig()
    entity: dict[str, EntityConfig] = {}
    default_entity: str | None = None

    def entity_name(self, asked: str | None) -> str:
        """The entity type meant by a call that takes ids."""
        if asked is None:
            if self.default_entity is None and len(self.entity) != 1:
                raise ConfigError(
                    f"Say which entity these ids belong to ({', '.join(self.entity)}), "
                    f"or set default_entity in {self.path}."
                )
            return self.default_entity or next(iter(self.entity))
        if asked not in self.entity:
            raise ConfigError(f"{self.path} has no entity {asked!r}. {did_you_mean(asked, self.entity)}")
        return asked

    def entity_names(self, asked: Sequence[str] | None = None) -> list[str]:
        """The entity types meant by a command that defaults to all of them."""
        return [self.entity_name(name) for name in dict.fromkeys(asked or self.entity)]

    def read_alias(self, entity_type: str | None) -> str:
        return self.entity[self.entity_name(entity_type)].index
