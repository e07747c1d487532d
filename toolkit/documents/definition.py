"""All that decides the content of an entity's documents. The mapping is no part of it."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import msgspec

from toolkit.config import EntityConfig, NodeConfig, RelationConfig
from toolkit.documents.model.tree import ANCESTORS, LINK
from toolkit.documents.usercode.plugins import Plugin

# The hashes that indexes hold were made with these keys even at their defaults. Any other key counts only
# when it is set, so that a new option outdates no index.
_ALWAYS_HASHED = {
    *("table", "fields", "where", "one", "many", "parent", "child", "order_by", "on", "through"),
    *("ancestors", "index", "mapping", "transform", "builder"),
}
_NOT_RULES = {
    "fields",
    "types",
    "one",
    "many",
    "through",
    "ancestors",
    "index",
    "mapping",
    "transform",
    "builder",
}
_FIELDS_NAMED = 3


class Outline(msgspec.Struct, frozen=True):
    """Enough of a definition to tell later what an edit did to it. The index keeps it."""

    fields: list[str]
    rules: dict[str, str]
    """By path, a hash of whatever chooses and orders that part's rows."""
    code: str

    def lost_by(self, newer: Self) -> str | None:
        """The first way in which `newer` does more than add fields."""
        removed = sorted(set(self.fields) - set(newer.fields))
        if removed:
            others = f" and {len(removed) - _FIELDS_NAMED} more" if len(removed) > _FIELDS_NAMED else ""
            return f"has lost the field {', '.join(removed[:_FIELDS_NAMED])}{others}"
        changed = [path for path, rule in self.rules.items() if newer.rules.get(path) != rule]
        if changed:
            return f"has changed which rows go into {changed[0] or 'the index'}, or their form"
        return None


@dataclass(frozen=True)
class Definition:
    hash: str
    """With a second part after a dash, if the user's Python imports modules of the user's own."""
    outline: Outline

    @property
    def hash_without_imports(self) -> str:
        return self.hash.partition("-")[0]


def define(declared: EntityConfig, plugins: Mapping[str, Plugin]) -> Definition:
    content = _hashed_keys(msgspec.structs.replace(declared, index="", mapping=None))
    entries = [plugin.program.entry.text for plugin in plugins.values()]
    own_hash = _digest([msgspec.json.encode(content, order="sorted")], entries)
    imports = {
        name: each.text for plugin in plugins.values() for name, each in plugin.program.imports.items()
    }
    imported = [text for _, text in sorted(imports.items())]
    nodes = dict(_nodes(declared, ""))
    outline = Outline(
        fields=sorted({_join(path, field) for path, node in nodes.items() for field in node.fields}),
        rules=dict(rule for path, node in nodes.items() for rule in _rules(path, node)),
        code=_digest([f"{declared.builder} {declared.transform}".encode()], [*entries, *imported]),
    )
    return Definition(f"{own_hash}-{_digest([], imported)}" if imports else own_hash, outline)


def _digest(parts: Iterable[bytes], sources: Iterable[bytes] = ()) -> str:
    # A checkout on Windows has the same definition.
    texts = (source.replace(b"\r\n", b"\n") for source in sources)
    return hashlib.sha256(b"".join([*parts, *texts])).hexdigest()[:16]


def _hashed_keys(part: Any) -> Any:
    if isinstance(part, dict):
        return {name: _hashed_keys(inner) for name, inner in part.items()}
    if not isinstance(part, msgspec.Struct):
        return part
    settings = ((name, getattr(part, name), default) for name, default in _defaults(type(part)).items())
    return {
        name: _hashed_keys(setting)
        for name, setting, default in settings
        if name in _ALWAYS_HASHED or setting != default
    }


@cache
def _defaults(section: type[msgspec.Struct]) -> dict[str, Any]:
    return {
        field.name: field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        for field in msgspec.structs.fields(section)
    }


def _nodes(node: NodeConfig, path: str) -> Iterator[tuple[str, NodeConfig]]:
    yield path, node
    if isinstance(node, RelationConfig) and node.through:
        yield from _nodes(node.through, _join(path, LINK))
    for name, relation in (node.one | node.many).items():
        yield from _nodes(relation, _join(path, name))


def _rules(path: str, node: NodeConfig) -> Iterator[tuple[str, str]]:
    keys = _hashed_keys(node)
    rule = {key: setting for key, setting in keys.items() if key not in _NOT_RULES}
    required = {
        name: relation.require for name, relation in (node.one | node.many).items() if relation.require
    }
    if required:
        rule["required"] = required
    yield path, _digest([msgspec.json.encode(rule, order="sorted")])[:8]
    for name in node.many:
        yield f"the list {_join(path, name)}", ""
    ancestors = keys.get(ANCESTORS)
    if ancestors:
        yield _join(path, ANCESTORS), ancestors if isinstance(ancestors, str) else repr(ancestors)


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
