"""The names that a node's items have, each with its mapping. `read/shaping.py` folds the rows in the same way."""

from typing import Any

from toolkit.documents.model.tree import ANCESTORS, LINK, Node
from toolkit.documents.model.types import SEARCHABLE_OBJECT

Output = tuple[str, dict[str, Any]]


def outputs(node: Node) -> list[Output]:
    """A name can come twice, in a config that planning then refuses."""
    fields = [(field.name, field.rule.mapping) for field in node.fields]
    own = fields + [output for relation in node.relations for output in _as_seen_from_above(relation)]
    if node.hierarchy:
        own.append((ANCESTORS, _object(own if node.ancestors_have_relations else fields)))
    if node.target is None:
        return own
    link = own if node.inlines_link or not own else [(LINK, _object(own))]
    return outputs(node.target) + link


def _as_seen_from_above(relation: Node) -> list[Output]:
    shape, item = relation.shape, outputs(relation)
    if shape.inline:
        return item
    if shape.key_by:
        return [(relation.name, SEARCHABLE_OBJECT)]
    mapping = dict(item)[shape.pluck] if shape.pluck else _object(item)
    return [(relation.name, mapping | {"type": "nested"} if shape.is_nested else mapping)]


def _object(item: list[Output]) -> dict[str, Any]:
    return {"properties": dict(item)}
