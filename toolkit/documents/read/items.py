"""The objects inside a document, between its build and its encoding."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec

Item = dict[str, Any] | msgspec.Struct
"""Both kinds encode alike. A transform is only ever given dicts."""
Parts = dict[str, Sequence[Any]]
"""For each name in an item, its value in every row."""

_NOT_IN_A_STRUCT = re.compile(r'["\\\x00-\x1f]')


def assemble(parts: Parts, rows: int) -> list[Item]:
    return list(map(_maker(tuple(parts)), *parts.values(), strict=True)) if parts else [{}] * rows


@cache
def _maker(names: tuple[str, ...]) -> Callable[..., Item]:
    """A struct takes a fifth of a dict's time to make, but cannot have a name that JSON must escape."""
    if any(map(_NOT_IN_A_STRUCT.search, names)):
        return lambda *values: dict(zip(names, values, strict=True))
    renamed = {f"part{place}": name for place, name in enumerate(names)}
    return msgspec.defstruct("Item", list(renamed), rename=renamed, gc=False)
