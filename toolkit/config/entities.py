"""A document's tree, as the config spells it."""

from __future__ import annotations

from msgspec import Struct


class NodeConfig(Struct, frozen=True, kw_only=True):
    table: str
    fields: tuple[str, ...] = ()
    where: str | None = None
    one: dict[str, RelationConfig] = {}
    many: dict[str, RelationConfig] = {}


class JunctionConfig(NodeConfig, frozen=True, kw_only=True):
    parent: dict[str, str] | None = None
    child: dict[str, str] | None = None
    order_by: str | tuple[str, ...] = ()


class RelationConfig(NodeConfig, frozen=True, kw_only=True):
    on: dict[str, str] | None = None
    through: JunctionConfig | None = None
    order_by: str | tuple[str, ...] = ()
    ancestors: str | None = None


class EntityConfig(NodeConfig, frozen=True, kw_only=True):
    index: str
    ancestors: str | None = None
    mapping: str | None = None
    transform: str | None = None
    builder: str | None = None
