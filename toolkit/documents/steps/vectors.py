"""A document's vectors: the text behind each, and how it is stored.

Beside a vector stands `NAME_of`, with a hash of its model and text and a checksum of its numbers. So the index
itself says whether a vector is current, and can give it back in place of the embedder.
"""

import hashlib
import math
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec

from toolkit.documents.model.built import Passage
from toolkit.documents.model.values import decode_json, encode_json
from toolkit.documents.steps.embedders import Embedder
from toolkit.errors import BrokenEntity, ToolkitError, did_you_mean

_LARGEST_FLOAT = 3.4e38
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _Origin(msgspec.Struct):
    text: str
    checksum: int


@dataclass(frozen=True)
class Vector:
    name: str
    paths: Sequence[str]
    embedder: Embedder

    def mapping(self, dimensions: int) -> dict[str, Any]:
        """In OpenSearch's words. Lucene's is the one method that needs no native library."""
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        origin = {
            "text": {"type": "keyword"},
            "checksum": {"type": "long", "index": False, "doc_values": False},
        }
        return {
            self.name: {"type": "knn_vector", "dimension": dimensions, "method": method},
            origin_field(self.name): {"properties": origin},
        }

    def check_against(self, properties: dict[str, Any], place: str, *, is_whole: bool) -> None:
        """`is_whole` says that the documents have no field but these."""
        for own in (self.name, origin_field(self.name)):
            if own in properties:
                raise BrokenEntity(f"{place}: the document has a field named {own!r} already. Rename one.")
        for path in self.paths if is_whole else ():
            fields = properties
            for name in path.split("."):
                if name not in fields:
                    raise BrokenEntity(
                        f"{place}.from: there is no field {path!r}. {did_you_mean(name, fields)}"
                    )
                if "properties" not in fields[name] and fields[name].get("type") in (
                    "object",
                    "flat_object",
                    "nested",
                ):
                    # Its keys come from the data.
                    break
                fields = fields[name].get("properties", {})


def origin_field(name: str) -> str:
    return f"{name}_of"


def passages_of(vectors: Sequence[Vector], source: bytes) -> list[Passage]:
    document, passages = decode_json(source), []
    for vector in vectors:
        if document.keys() & {vector.name, origin_field(vector.name)}:
            raise ToolkitError(f"it has a field of its own named like the vector {vector.name}")
        text = "\n".join(word for path in vector.paths for word in _texts(document, path.split(".")))
        digest = hashlib.sha256(f"{vector.embedder.identity}\0{text}".encode()).hexdigest()[:32]
        passages.append(Passage(vector.name, text, digest if text else None))
    return passages


def checked(embedded: Any, dimensions: int) -> list[float]:
    """An embedder's answer, to the digits that the engines keep. Raises ValueError."""
    try:
        numbers = [float(f"{number:.7g}") for number in embedded]
    except TypeError, ValueError:
        raise ValueError("it is not a list of numbers") from None
    if len(numbers) != dimensions:
        raise ValueError(f"it has {len(numbers)} numbers, not {dimensions}")
    if not all(math.isfinite(number) and abs(number) < _LARGEST_FLOAT for number in numbers):
        raise ValueError("it holds NaN or infinity")
    return numbers


def attach(source: bytes, vectors: Iterable[tuple[Passage, Sequence[float]]]) -> bytes:
    added: dict[str, Any] = {}
    for passage, numbers in vectors:
        added[passage.vector] = numbers
        added[origin_field(passage.vector)] = {"text": passage.digest, "checksum": _checksum(numbers)}
    if not added:
        return source
    return source[:-1] + b"," + encode_json(added)[1:]


def stored_vectors(source: bytes, names: Iterable[str]) -> dict[str, list[float]]:
    """Those that are intact, by their digests."""
    members = _members_of(source)
    return dict(filter(None, (_take_vector(members, name) for name in names)))


def detach(source: bytes, passages: Sequence[Passage]) -> tuple[bytes, list[str]]:
    """A stored document without its vectors, and the names of those that are missing, stale or damaged."""
    members, wrong = _members_of(source), []
    for passage in passages:
        is_there = passage.vector in members or origin_field(passage.vector) in members
        stored = _take_vector(members, passage.vector)
        is_right = stored is not None and stored[0] == passage.digest if passage.digest else not is_there
        if not is_right:
            wrong.append(passage.vector)
    return encode_json(members), wrong


def _members_of(source: bytes) -> dict[str, msgspec.Raw]:
    try:
        return _members(source)
    except msgspec.DecodeError, UnicodeDecodeError:
        # Another writer has stored a lone surrogate. None of its fields can be ours.
        return {}


def _take_vector(members: dict[str, msgspec.Raw], name: str) -> tuple[str, list[float]] | None:
    stored, described = members.pop(name, b""), members.pop(origin_field(name), b"")
    try:
        numbers, origin = (
            msgspec.json.decode(stored, type=list[float]),
            msgspec.json.decode(described, type=_Origin),
        )
    except msgspec.DecodeError:
        return None
    return (origin.text, numbers) if _checksum(numbers) == origin.checksum else None


def _checksum(numbers: Sequence[float]) -> int:
    return zlib.crc32(array("f", numbers))


def _texts(part: Any, path: Sequence[str]) -> Iterator[str]:
    if isinstance(part, list):
        for item in part:
            yield from _texts(item, path)
    elif isinstance(part, dict):
        for inner in [part.get(path[0])] if path else part.values():
            yield from _texts(inner, path[1:])
    elif not path and type(part) in (str, int, Decimal) and str(part).strip():
        yield str(part).strip()
