"""How each column type appears in a document: what to select, how to finish it, and how it is mapped."""

import base64
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import msgspec

from toolkit.database.dialect import Reading
from toolkit.database.tables import Column, Kind

Document = dict[str, Any]

encode_json = msgspec.json.Encoder(decimal_format="number").encode
decode_json = msgspec.json.Decoder(float_hook=Decimal).decode


@dataclass(frozen=True)
class ValueRule:
    mapping: dict[str, Any]
    reading: Reading = Reading.TEXT
    finish: Callable[[Any], Any] | None = None
    """Never called for NULL."""
    is_number: bool = False
    """What it selects is a whole number, and not text."""
    is_bytes: bool = False

    def selecting(self, column: Column, stored: str) -> str:
        return column.dialect.read(self.reading, column, stored)

    def of_each(self) -> ValueRule:
        """The rule for an array of such values, which is selected as a JSON list."""
        one = replace(self, reading=Reading.HEX, finish=_hex_as_base64) if self.is_bytes else self

        def finish_each(listed: str) -> list[Any]:
            items: list[Any] = decode_json(listed)
            return [None if item is None else one.finish(item) for item in items] if one.finish else items

        return ValueRule(one.mapping, one.reading, finish_each)


def _hex_as_base64(stored_hex: str) -> str:
    return base64.b64encode(bytes.fromhex(stored_hex)).decode()


def iso_8601(stored: str) -> str | None:
    if stored.startswith("0000") or "-00" in stored:
        return None
    if stored.endswith(" BC"):
        # ISO 8601 has a year 0, which is 1 BC.
        year, _, rest = stored.removesuffix(" BC").partition("-")
        stored = f"{'-' * (int(year) > 1)}{int(year) - 1:04}-{rest}"
    return stored.replace(" ", "T")


def iso_8601_utc(stored: str) -> str | None:
    local = iso_8601(stored)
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
DATE = {"type": "date", "ignore_malformed": True}
KEYWORD = {"type": "keyword"}
RULES = {
    Kind.INTEGER: ValueRule({"type": "long"}, Reading.AS_IS, is_number=True),
    Kind.BIT: ValueRule({"type": "long"}, Reading.BITS, is_number=True),
    Kind.DECIMAL: ValueRule({"type": "double"}, finish=Decimal),
    Kind.FLOAT: ValueRule({"type": "float"}, Reading.EXACT_FLOAT, _shortest_float),
    Kind.DOUBLE: ValueRule({"type": "double"}, finish=float),
    Kind.DATE: ValueRule(DATE, finish=iso_8601),
    Kind.DATETIME: ValueRule(DATE, finish=iso_8601),
    Kind.TIMESTAMP: ValueRule(DATE, finish=iso_8601_utc),
    Kind.TIME: ValueRule(KEYWORD),
    Kind.TEXT: ValueRule(
        {"type": "text", "fields": {"keyword": {**KEYWORD, "ignore_above": 256}}}, Reading.AS_IS
    ),
    Kind.ENUM: ValueRule(KEYWORD),
    Kind.SET: ValueRule(KEYWORD, finish=lambda members: members.split(",") if members else []),
    Kind.JSON: ValueRule({"type": "object", "enabled": False}, Reading.AS_IS, decode_json),
    Kind.BINARY: ValueRule(
        {"type": "binary"}, Reading.AS_IS, lambda raw: base64.b64encode(raw).decode(), is_bytes=True
    ),
    Kind.VECTOR: ValueRule({"type": "float"}, Reading.HEX, _floats),
    Kind.BOOLEAN: ValueRule({"type": "boolean"}, Reading.TRUTH, bool, is_number=True),
    Kind.OTHER: ValueRule(KEYWORD),
}


def rule_for(column: Column) -> ValueRule:
    rule, declared = RULES[column.kind], column.declared_type
    if declared == "bit(64)" or (declared.startswith("bigint") and "unsigned" in declared):
        return replace(rule, mapping={"type": "unsigned_long"})
    return rule
