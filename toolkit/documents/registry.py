"""The one place that knows which entity types exist and how each is built."""

from collections.abc import Sequence

from msgspec.structs import replace

from toolkit.config import Config
from toolkit.database.catalog import Catalog
from toolkit.database.failures import QueryError
from toolkit.database.sql import Queryable
from toolkit.documents.entity import Entity
from toolkit.documents.planning import plan_tree
from toolkit.documents.plugins import Plugin, load_plugin
from toolkit.errors import BrokenEntity, did_you_mean


class Registry:
    """Entities are planned on first use, each by itself, so that a broken one leaves the others working."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._entities: dict[str, Entity] = {}
        self._plugins: dict[str, dict[str, Plugin]] = {}

    def canonical_name(self, entity_type: str) -> str:
        """The outbox compares entity types without regard to case or trailing spaces, so this does too."""
        folded = entity_type.rstrip(" ").lower()
        return next((name for name in self.config.entity if name.lower() == folded), folded)

    def entity(self, name: str, connection: Queryable) -> Entity:
        return self.entities(connection, [name])[0]

    def entities(self, connection: Queryable, names: Sequence[str] | None = None) -> list[Entity]:
        catalog = Catalog(connection)
        wanted = list(self.config.entity) if names is None else names
        for name in wanted:
            if name not in self._entities:
                self._entities[name] = self._plan(name, catalog)
        return [self._entities[name] for name in wanted]

    def forget_tables(self, name: str) -> None:
        """Read this entity's tables again on its next use."""
        self._entities.pop(name, None)

    def adopt(self, name: str, newer: "Registry") -> None:
        """Take one entity's new definition. The others keep the ones that their indexes were made for."""
        entities = self.config.entity | {name: newer.config.entity[name]}
        self.config = replace(self.config, entity=entities, base_dir=newer.config.base_dir)
        self._entities[name], self._plugins[name] = newer._entities[name], newer._plugins[name]

    def _plan(self, name: str, catalog: Catalog) -> Entity:
        if name not in self.config.entity:
            raise BrokenEntity(f"The config has no entity {name!r}. {did_you_mean(name, self.config.entity)}")
        declared = self.config.entity[name]
        try:
            root = plan_tree(name, declared, catalog)
        except QueryError as error:
            raise BrokenEntity(f"entity.{name}: {error.server_message}.") from None
        if name not in self._plugins:
            self._plugins[name] = {
                role: load_plugin(reference, self.config.base_dir, f"entity.{name}.{role}")
                for role, reference in (("builder", declared.builder), ("transform", declared.transform))
                if reference
            }
        return Entity(name, self.config, root, self._plugins[name])
