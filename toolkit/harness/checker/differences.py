"""Where the index departs from the expected documents."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

_ABSENT = object()


@dataclass(frozen=True)
class Difference:
    entity: str
    id: str
    kind: Literal["missing", "stale", "orphaned"]
    fields: list[str]
    expected: Any
    indexed: Any

    def __str__(self) -> str:
        where = f" in {', '.join(self.fields[:3])}" if self.fields else ""
        return f"{self.entity} {self.id} is {self.kind}{where}"


def differences(entity: str, expected: Mapping[str, Any], indexed: Mapping[str, Any]) -> Iterator[Difference]:
    for document_id in {**expected, **indexed}:
        wanted, found = expected.get(document_id), indexed.get(document_id)
        if wanted is None or found is None:
            yield Difference(
                entity, document_id, "orphaned" if wanted is None else "missing", [], wanted, found
            )
        elif wanted != found:
            yield Difference(entity, document_id, "stale", list(_paths(wanted, found, "")), wanted, found)


def _paths(wanted: Any, found: Any, path: str) -> Iterator[str]:
    if isinstance(wanted, dict) and isinstance(found, dict):
        for name in {**wanted, **found}:
            yield from _paths(wanted.get(name, _ABSENT), found.get(name, _ABSENT), f"{path}.{name}")
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        for position, pair in enumerate(zip(wanted, found, strict=True)):
            yield from _paths(*pair, f"{path}[{position}]")
    elif wanted != found:
        yield path.removeprefix(".")
