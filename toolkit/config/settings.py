"""The config's sections and their defaults. docs/config.md explains each key."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from toolkit.config.durations import Duration
from toolkit.config.entities import EntityConfig
from toolkit.errors import ConfigError, did_you_mean

Positive = Annotated[int, Meta(gt=0)]


def _seconds(default: float) -> Duration:
    """A default that comes from a factory, because msgspec cannot write a Duration into a JSON Schema."""
    return field(default_factory=lambda: Duration(default))


class ServerConfig(Struct, frozen=True, kw_only=True):
    password_env: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None


class DatabaseConfig(ServerConfig, frozen=True, kw_only=True):
    url: str = ""
    tls: bool = False
    timeout: Duration = _seconds(120)


class SearchConfig(ServerConfig, frozen=True, kw_only=True):
    url: str | tuple[str, ...] = ()
    timeout: Duration = _seconds(30)
    api_key_env: str | None = None
    aws_region: str | None = None
    gc_deletes: Duration = _seconds(600)
    bulk_documents: Positive = 4000
    bulk_bytes: Positive = 5 * 2**20
    max_document_bytes: Positive = 32 * 2**20


class PollerConfig(Struct, frozen=True, kw_only=True):
    batch: Positive = 2000
    cascade_ids: Positive = 3000
    # retry_count is a TINYINT UNSIGNED.
    retry_delays: Annotated[tuple[Duration, ...], Meta(max_length=254)] = field(
        default_factory=lambda: (Duration(30), Duration(120), Duration(480))
    )
    max_idle_wait: Duration = _seconds(0.04)
    max_backoff: Duration = _seconds(5)
    stuck_after: Duration = _seconds(60)
    retention: Duration = _seconds(86400)
    lock_name: Annotated[str, Meta(min_length=1, max_length=64)] | None = None
    lock_timeout: Duration = _seconds(20)
    audit_share: Annotated[float, Meta(ge=0, le=1)] = 0.01


class Config(Struct, frozen=True, kw_only=True):
    path: Path
    base_dir: Path
    database: DatabaseConfig = field(default_factory=DatabaseConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    poller: PollerConfig = field(default_factory=PollerConfig)
    entity: dict[str, EntityConfig] = {}
    default_entity: str | None = None
    families: dict[str, tuple[str, ...]] = {}
    """For each entity of the file that has a `for_each`, the entities that it stands for."""

    def entities_meant(self, asked: str | None) -> list[str]:
        """By a call that takes ids. The name of a `for_each` means all of its entities."""
        name = asked or self.default_entity or self._only_declared_name()
        if name in self.families:
            return list(self.families[name])
        if name not in self.entity:
            raise ConfigError(
                f"{self.path} has no entity {name!r}. {did_you_mean(name, [*self.families, *self.entity])}"
            )
        return [name]

    def entity_name(self, asked: str | None) -> str:
        """The one entity type meant by a call that reads one index."""
        first, *others = self.entities_meant(asked)
        if others:
            raise ConfigError(
                f"That means several entities. Name one of them: {', '.join([first, *others])}."
            )
        return first

    def entity_names(self, asked: Sequence[str] | None = None) -> list[str]:
        """The entity types meant by a command that defaults to all of them."""
        return list(
            dict.fromkeys(name for each in asked or self.entity for name in self.entities_meant(each))
        )

    def _only_declared_name(self) -> str:
        members = {name for family in self.families.values() for name in family}
        declared = [*self.families, *(name for name in self.entity if name not in members)]
        if len(declared) != 1:
            raise ConfigError(
                f"Say which entity these ids belong to ({', '.join(declared)}), or set default_entity in {self.path}."
            )
        return declared[0]

    def read_alias(self, entity_type: str | None) -> str:
        return self.entity[self.entity_name(entity_type)].index
