"""The one place that knows which entity types exist and how each is built."""

import threading
from collections.abc import Sequence

from msgspec.structs import replace

from toolkit.config import Config, EntityConfig
from toolkit.database.catalog import Catalog
from toolkit.database.dialects import dialect_for
from toolkit.database.sql import Queryable
from toolkit.documents.definition import Definition, define
from toolkit.documents.entity import Entity
from toolkit.documents.steps.embedders import Embedder
from toolkit.documents.steps.vectors import Vector
from toolkit.documents.usercode.plugins import Plugin
from toolkit.documents.usercode.sources import Sources
from toolkit.errors import BrokenEntity, did_you_mean


class Registry:
    """Entities are planned on first use, each by itself, so that a broken one leaves the others working."""

    def __init__(self, config: Config, *, runs_user_code: bool = True) -> None:
        """Without `runs_user_code`, an entity can be described and its Python is only read."""
        self.config = config
        self.sources = Sources(config.base_dir)
        self._ignores_case = dialect_for(config.database.url).ignores_case
        self._runs_user_code = runs_user_code
        # The poller's threads share a registry.
        self._loading = threading.RLock()
        self._entities: dict[str, Entity] = {}
        # These outlive an entity that is planned again.
        self._turns: dict[str, threading.Lock] = {}
        self._plugins: dict[str, dict[str, Plugin]] = {}

    def canonical_name(self, entity_type: str) -> str:
        """An outbox may compare entity types without regard to case or trailing spaces, and then this does too."""
        if not self._ignores_case:
            return entity_type
        folded = entity_type.rstrip(" ").lower()
        return next((name for name in self.config.entity if name.lower() == folded), folded)

    def definition(self, name: str) -> Definition:
        """It needs no database."""
        with self._loading:
            return define(self._declared(name), self._plugins_of(name))

    def vectors(self, name: str) -> list[Vector]:
        """They need no database."""
        with self._loading:
            plugins = self._plugins_of(name)
            return [
                Vector(vector, declared.paths, Embedder(declared, plugins.get(f"vector.{vector}.call")))
                for vector, declared in self._declared(name).vector.items()
            ]

    def entity(self, name: str, connection: Queryable) -> Entity:
        return self.entities(connection, [name])[0]

    def entities(self, connection: Queryable, names: Sequence[str] | None = None) -> list[Entity]:
        catalog = Catalog(connection)
        wanted = list(self.config.entity) if names is None else names
        return [self.entity_in(name, catalog) for name in wanted]

    def entity_in(self, name: str, catalog: Catalog) -> Entity:
        return self._entities.get(name) or self._plan(name, catalog)

    def forget_tables(self, name: str) -> None:
        """Read this entity's tables again on its next use."""
        self._entities.pop(name, None)

    def redeclare(self, name: str, declared: EntityConfig | None) -> None:
        """Change, add or remove one entity. The others keep the definitions that their indexes hold."""
        entities = dict(self.config.entity)
        if declared is None:
            del entities[name]
        else:
            entities[name] = declared
        with self._loading:
            self.config = replace(self.config, entity=entities)
            self._entities.pop(name, None)
            self._plugins.pop(name, None)

    def _declared(self, name: str) -> EntityConfig:
        if name not in self.config.entity:
            raise BrokenEntity(
                f"The config has no entity {name!r}. {did_you_mean(name, self.config.entity)} "
                "If its rows are of no use, `toolkit deadletters --discard --entity NAME` drops them."
            )
        return self.config.entity[name]

    def _plugins_of(self, name: str) -> dict[str, Plugin]:
        if name not in self._plugins:
            declared = self._declared(name)
            references = {"builder": declared.builder, "transform": declared.transform}
            references |= {
                f"vector.{vector}.call": each.call for vector, each in sorted(declared.vector.items())
            }
            self._plugins[name] = {
                role: Plugin(reference, self.sources, f"entity.{name}.{role}")
                for role, reference in references.items()
                if reference
            }
        return self._plugins[name]

    def _plan(self, name: str, catalog: Catalog) -> Entity:
        with self._loading:
            config, plugins, definition = self.config, self._plugins_of(name), self.definition(name)
            turn = self._turns.setdefault(name, threading.Lock())
            try:
                calls = {role: plugin.call for role, plugin in plugins.items() if self._runs_user_code}
            except BrokenEntity:
                # A module that it imports may yet appear, and must then be part of its definition.
                del self._plugins[name]
                raise
        # This reads the database, and so may wait. Other entities must not.
        entity = Entity(name, config, catalog, definition, calls, self.vectors(name), turn)
        with self._loading:
            if self.config.entity.get(name) is entity.declared:
                self._entities[name] = entity
        return entity
