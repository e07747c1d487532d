"""Fold a relation's rows into the items above them. `model/outputs.py` folds their mapping in the same way."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from toolkit.documents.model.tree import Node
from toolkit.documents.model.values import encode_json
from toolkit.documents.read.items import Parts, assemble
from toolkit.documents.read.lookup import Key


def fold(
    relation: Node,
    asked: Sequence[Key],
    matched: Sequence[Key],
    parts: Parts,
    of_no_rows: Parts | None = None,
) -> Parts:
    """What each item above gains, in the order of `asked`. `matched` has the key that each row of `parts` answers."""
    shape = relation.shape
    if shape.inline:
        first_row = firsts(matched, range(len(matched)))
        rows = list(map(first_row.get, asked, repeat(-1)))
        # The row after the last stands for no row.
        return {
            name: picked([*values, of_no_rows[name][0] if of_no_rows else None], rows)
            for name, values in parts.items()
        }
    values = _values(relation, parts, len(matched))
    found: dict[Key, Any]
    absent: Any
    if shape.key_by:
        found, absent = _keyed(matched, parts[shape.key_by], values, many=shape.many), {}
    elif shape.many:
        found, absent = _lists(matched, values), []
    else:
        found = firsts(matched, values)
        absent = _values(relation, of_no_rows, 1)[0] if of_no_rows else None
    return {relation.name: list(map(found.get, asked, repeat(absent)))}


def picked(values: Sequence[Any], rows: list[int]) -> list[Any]:
    return [values[row] for row in rows]


def firsts(keys: Sequence[Key], values: Sequence[Any]) -> dict[Key, Any]:
    return dict(zip(reversed(keys), reversed(values), strict=True))


def _values(relation: Node, parts: Parts, rows: int) -> Sequence[Any]:
    return parts[relation.shape.pluck] if relation.shape.pluck else assemble(parts, rows)


def _lists(keys: Sequence[Key], values: Sequence[Any]) -> dict[Key, list[Any]]:
    lists = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        lists[key].append(value)
    return lists


def _keyed(
    keys: Sequence[Key], names: Sequence[Any], values: Sequence[Any], *, many: bool
) -> dict[Key, dict[str, Any]]:
    """A row whose name is null is left out."""
    objects: dict[Key, dict[str, Any]] = defaultdict(dict)
    for key, name, value in zip(keys, names, values, strict=True):
        if name is None:
            continue
        text = name if isinstance(name, str) else encode_json(name).decode()
        if many:
            objects[key].setdefault(text, []).append(value)
        else:
            objects[key].setdefault(text, value)
    return objects
