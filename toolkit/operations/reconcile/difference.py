"""How a stored document differs from a fresh build."""

import json
from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest
from typing import Any, NamedTuple

from toolkit.documents.model.built import Built
from toolkit.documents.model.ids import Id
from toolkit.documents.steps.vectors import detach
from toolkit.operations.reconcile.report import Kind

ABSENT = object()


class Difference(NamedTuple):
    kind: Kind
    fields: list[str]
    error: str | None = None


class FieldDifference(NamedTuple):
    path: str
    built: Any
    indexed: Any
    """Either side may be ABSENT."""


def difference(built: Built, document_id: Id, indexed: bytes | None) -> Difference | None:
    error = built.failed.get(document_id)
    if error:
        return Difference("missing" if indexed is None else "stale", [], error)
    # Absent only for another spelling of a key whose row cannot be built; that spelling has no document.
    source = built.sources.get(document_id)
    wrong_vectors: list[str] = []
    if indexed and document_id in built.passages:
        indexed, wrong_vectors = detach(indexed, built.passages[document_id])
    if source == indexed:
        return Difference("stale", wrong_vectors) if wrong_vectors else None
    if source is None or indexed is None:
        return Difference("orphaned" if source is None else "missing", [])
    fields = [each.path for each in field_differences(parse_exactly(source), parse_exactly(indexed))]
    return Difference("stale", fields + wrong_vectors) if fields or wrong_vectors else None


def parse_exactly(source: bytes) -> Any:
    return json.loads(source, parse_float=Decimal, parse_int=Decimal)


def field_differences(built: dict[str, Any], indexed: dict[str, Any]) -> Iterator[FieldDifference]:
    """By dotted path. A list is one field. Neither the order of keys nor a trailing zero counts."""
    for name in built | indexed:
        ours, theirs = built.get(name, ABSENT), indexed.get(name, ABSENT)
        if isinstance(ours, dict) and isinstance(theirs, dict):
            yield from (each._replace(path=f"{name}.{each.path}") for each in field_differences(ours, theirs))
        elif not _is_same(ours, theirs):
            yield FieldDifference(name, ours, theirs)


def innermost_differences(found: FieldDifference) -> Iterator[FieldDifference]:
    """The same by item, as in publications[0].title. An item that was added does not shift those after it."""
    path, ours, theirs = found
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for inner in field_differences(ours, theirs):
            yield from innermost_differences(inner._replace(path=f"{path}.{inner.path}"))
    elif isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = list(ours), list(theirs)
        while ours and theirs and _is_same(ours[-1], theirs[-1]):
            del ours[-1], theirs[-1]
        for place, pair in enumerate(zip_longest(ours, theirs, fillvalue=ABSENT)):
            if not _is_same(*pair):
                yield from innermost_differences(FieldDifference(f"{path}[{place}]", *pair))
    else:
        yield found


def _is_same(ours: Any, theirs: Any) -> bool:
    """Unlike ==, for which true is 1."""
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(_is_same, ours, theirs, strict=True))
    return not any(field_differences(ours, theirs)) if isinstance(ours, dict) else bool(ours == theirs)
