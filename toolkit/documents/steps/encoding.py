"""From a built item to the bytes that are indexed."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import msgspec

from toolkit.database.text import MARK, first_bad_bytes
from toolkit.documents.model.values import encode_json
from toolkit.documents.read.items import Item
from toolkit.errors import ToolkitError

_ENCODED_MARK = MARK.encode()


def encode_document(item: Item, transform: Callable[..., Any] | None, most_bytes: int) -> bytes | None:
    """None if the transform says that there should be no document."""
    # A deep copy: the transform may change in place a part that other documents share.
    document = transform(_plain(item)) if transform else item
    if document is None:
        return None
    if not isinstance(document, (dict, msgspec.Struct)):
        raise TypeError(f"a document must be a dict or None, not {type(document).__name__}")
    source = encode_json(document)
    if len(source) > most_bytes:
        raise ToolkitError(f"it is {len(source):,} bytes, over search.max_document_bytes ({most_bytes:,})")
    if _ENCODED_MARK in source:
        for path, text in _texts(_plain(item), ""):
            refuse_bad_bytes(path, text)
    return source


def refuse_bad_bytes(column: str, text: str) -> None:
    bad_bytes = first_bad_bytes(text)
    if bad_bytes:
        raise ToolkitError(f"{column} holds bytes that are not UTF-8: x'{bad_bytes}'")


def _plain(item: Item) -> Any:
    return msgspec.to_builtins(item, builtin_types=(Decimal,))


def _texts(part: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(part, str):
        yield path, part
    elif isinstance(part, dict):
        for name, inner in part.items():
            yield path, str(name)
            yield from _texts(inner, f"{path}.{name}" if path else name)
    elif isinstance(part, list | tuple):
        for inner in part:
            yield from _texts(inner, path)
