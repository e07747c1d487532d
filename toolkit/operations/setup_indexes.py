"""Give each entity its index, and add a definition's new fields to one that exists."""

from collections.abc import Iterator
from typing import Any

from toolkit.documents.entity import Entity
from toolkit.search.client import SearchRefusal
from toolkit.search.indexes import Indexes, IndexState


class IndexSetup:
    def __init__(self, indexes: Indexes) -> None:
        self._indexes = indexes
        self._refusals: list[str] = []
        self._to_backfill: list[str] = []

    def apply(self, entity: Entity, body: dict[str, Any]) -> Iterator[str]:
        if (state := self._indexes.find(entity.index)) is None:
            yield self._create(entity, body)
            return
        self._indexes.make_writable(state)
        # An index that someone else made keeps the mapping that they gave it.
        if state.definition:
            yield from self._map_new_fields(entity, body, state)

    def warnings(self) -> Iterator[str]:
        yield from self._refusals
        if self._to_backfill:
            yield f"Next, run `toolkit backfill` to fill {', '.join(self._to_backfill)}."

    def _create(self, entity: Entity, body: dict[str, Any]) -> str:
        name = self._indexes.next_generation(entity.index)
        aliases = {entity.index: {}} | body.get("aliases", {})
        self._indexes.create(
            name, body | {"aliases": aliases}, definition=entity.definition, tables=entity.tables
        )
        self._to_backfill.append(entity.index)
        return f"Created the index {name} behind the alias {entity.index}."

    def _map_new_fields(self, entity: Entity, body: dict[str, Any], state: IndexState) -> Iterator[str]:
        if not (added := _unmapped(body["mappings"], self._indexes.mapping(state.name))):
            return
        try:
            self._indexes.add_fields(state.name, added)
        except SearchRefusal as refusal:
            self._refusals.append(
                f"Cannot add the new fields to {state.name}: {refusal.reason}. Run `toolkit rebuild`."
            )
            return
        tables = sorted({*state.tables, *entity.tables})
        self._indexes.record(state, mapped_for=entity.definition, tables=tables)
        self._to_backfill.append(entity.index)
        yield f"Mapped the new fields of {state.name}, in {', '.join(added)}."


def _unmapped(wanted: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    added = {}
    for name, field in wanted.get("properties", {}).items():
        existing = _find_field(present, name)
        if existing is None:
            added[name] = field
        elif "properties" in existing and (inner := _unmapped(field, existing)):
            added[name] = {"type": existing.get("type", "object"), "properties": inner}
    return added


def _find_field(mapping: dict[str, Any], name: str) -> dict[str, Any] | None:
    """The engine stores a dotted name as nested objects."""
    first, _, rest = name.partition(".")
    field: dict[str, Any] | None = mapping.get("properties", {}).get(first)
    return _find_field(field, rest) if field and rest else field
