"""How each column type appears in a document: what to select, how to finish it, and how it is mapped."""

import base64
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import msgspec

from toolkit.database.tables import Column, Kind

Document = dict[str, Any]

encode_json = msgspec.json.Encoder(decimal_format="number").encode
decode_json = msgspec.json.Decoder(float_hook=Decimal).decode


@dataclass(frozen=True)
class ValueRule:
    mapping: dict[str, Any]
    select: str = "CAST({} AS CHAR)"
    finish: Callable[[Any], Any] | None = None
    """Never called for NULL."""


def _iso_8601(stored: str) -> str | None:
    if stored.startswith("0000") or "-00" in stored:
        return None
    return stored.replace(" ", "T")


def _iso_8601_utc(stored: str) -> str | None:
    local = _iso_8601(stored)
    return local and local + "Z"


def _shortest_float(text: str | float) -> float:
    """The fewest digits that still name this FLOAT. The server's own six can name a different one."""
    widened = float(text)
    stored = struct.pack("f", widened)
    candidates = (float(f"{widened:.{digits}g}") for digits in range(6, 10))
    return next(
        (short for short in candidates if abs(short) < 3.4028235e38 and struct.pack("f", short) == stored),
        widened,
    )


def _floats(packed_hex: str) -> list[float]:
    return [_shortest_float(number) for (number,) in struct.iter_unpack("<f", bytes.fromhex(packed_hex))]


# A server that allows invalid dates can hold 30 February. It stays in the source, unsearchable.
_DATE = {"type": "date", "ignore_malformed": True}
_KEYWORD = {"type": "keyword"}
_RULES = {
    Kind.INTEGER: ValueRule({"type": "long"}, "{}"),
    Kind.BIT: ValueRule({"type": "long"}, "CAST({} AS UNSIGNED)"),
    Kind.DECIMAL: ValueRule({"type": "double"}, finish=Decimal),
    Kind.FLOAT: ValueRule({"type": "float"}, "CAST({} + 0e0 AS CHAR)", _shortest_float),
    Kind.DOUBLE: ValueRule({"type": "double"}, finish=float),
    Kind.DATE: ValueRule(_DATE, finish=_iso_8601),
    Kind.DATETIME: ValueRule(_DATE, finish=_iso_8601),
    Kind.TIMESTAMP: ValueRule(_DATE, finish=_iso_8601_utc),
    Kind.TIME: ValueRule(_KEYWORD),
    Kind.TEXT: ValueRule({"type": "text", "fields": {"keyword": {**_KEYWORD, "ignore_above": 256}}}, "{}"),
    Kind.ENUM: ValueRule(_KEYWORD),
    Kind.SET: ValueRule(_KEYWORD, finish=lambda members: members.split(",") if members else []),
    Kind.JSON: ValueRule({"type": "object", "enabled": False}, "{}", decode_json),
    Kind.BINARY: ValueRule({"type": "binary"}, "{}", lambda raw: base64.b64encode(raw).decode()),
    Kind.VECTOR: ValueRule({"type": "float"}, "HEX({})", _floats),
    Kind.OTHER: ValueRule(_KEYWORD),
}


def rule_for(column: Column) -> ValueRule:
    rule, declared = _RULES[column.kind], column.declared_type
    if declared == "bit(64)" or (declared.startswith("bigint") and "unsigned" in declared):
        return replace(rule, mapping={"type": "unsigned_long"})
    return rule
