"""What can be seen to be wrong with the entities before any table has been read."""

import re

from toolkit.config.entities import NodeConfig, RelationConfig, VectorConfig
from toolkit.config.settings import Config
from toolkit.errors import ConfigError, did_you_mean


def check_entities(config: Config) -> None:
    if not config.entity:
        raise ConfigError("there is no [entity.NAME] section. `toolkit scaffold TABLE` writes one.")
    if config.default_entity is not None and config.default_entity not in config.entity | config.families:
        hint = did_you_mean(config.default_entity, config.entity)
        raise ConfigError(f"default_entity names no entity. {hint}")
    owners: dict[tuple[str, str], str] = {}
    for name, entity in config.entity.items():
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,50}", name):
            raise ConfigError(f"the entity name {name!r} must be 1 to 50 of A-Z, a-z, 0-9, '_', '.' and '-'.")
        if not re.fullmatch(r"\.?[a-z0-9][a-z0-9_.-]{0,199}", entity.index):
            raise ConfigError(
                f"entity.{name}.index must be up to 200 of a-z, 0-9, '_', '.' and '-', "
                "and begin with a letter or digit."
            )
        # The outbox compares entity types without regard to case.
        for claim in (("name", name.lower()), ("index", entity.index)):
            owner = owners.setdefault(claim, name)
            if owner != name:
                is_family = any({owner, name} <= set(members) for members in config.families.values())
                hint = " Use each name of the for_each in it, as ${name}." if is_family else ""
                raise ConfigError(f"the entities {owner} and {name} have the same {claim[0]}.{hint}")
        if entity.builder and (entity.fields or entity.types or entity.ancestors):
            raise ConfigError(
                f"[entity.{name}] has both a builder and a tree. Beside a builder, keep only the relations to watch."
            )
        _check_relations(entity, f"entity.{name}", is_watched=entity.builder is not None)
        for vector_name, vector in entity.vector.items():
            _check_vector(vector_name, vector, f"entity.{name}.vector.{vector_name}")
        if entity.builder and not entity.mapping:
            raise ConfigError(f"[entity.{name}] has a builder, so it needs a mapping file too.")
        if not (entity.builder or entity.fields or entity.one or entity.many):
            raise ConfigError(f"[entity.{name}] needs `fields`: only listed columns reach the index.")


def _check_vector(name: str, vector: VectorConfig, place: str) -> None:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ConfigError(f"[{place}]: a vector's name is a letter, then letters, digits and '_'.")
    if not (vector.model or vector.call):
        raise ConfigError(f"[{place}] needs a `model`, or a `call` with its `dimensions`.")
    if vector.call and not vector.dimensions:
        raise ConfigError(f"[{place}] has a `call`, so it needs `dimensions` too.")


def _check_relations(node: NodeConfig, place: str, *, is_watched: bool) -> None:
    for kind, relations in (("one", node.one), ("many", node.many)):
        for name, relation in relations.items():
            own_place = f"{place}.{kind}.{name}"
            problem = _problem_with(relation, is_many=kind == "many", is_watched=is_watched)
            if problem:
                raise ConfigError(f"[{own_place}]: {problem}")
            _check_relations(relation, own_place, is_watched=is_watched)
            if relation.through:
                _check_relations(relation.through, f"{own_place}.through", is_watched=is_watched)


def _problem_with(relation: RelationConfig, *, is_many: bool, is_watched: bool) -> str | None:
    if is_watched and (
        relation.require or relation.inline or relation.pluck or relation.key_by or relation.types
    ):
        return "beside a builder, a relation only says what to watch. Remove require, inline, pluck, key_by and types."
    if relation.inline and is_many:
        return "a list cannot be inlined. Make it a `one`, or use pluck for a flat list."
    if relation.inline and relation.pluck:
        return "pluck already gives a plain value, under the relation's name. Remove inline."
    if relation.inline and relation.key_by:
        return "keys that come from data cannot be inlined, as they would grow the mapping. Remove inline."
    return None
