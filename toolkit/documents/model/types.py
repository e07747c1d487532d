"""What `types` does to a field: each sets the value and the mapping together."""

import struct
from dataclasses import replace
from datetime import UTC, datetime

from toolkit.database.dialect import Reading
from toolkit.database.tables import Column, Kind
from toolkit.documents.model.values import DATE, KEYWORD, RULES, ValueRule, decode_json, iso_8601, rule_for
from toolkit.errors import BrokenEntity

SEARCHABLE_OBJECT = {"type": "flat_object"}
"""Its keys can be searched, and are not mapped one by one."""

_NUMBERS = (Kind.INTEGER, Kind.BIT, Kind.DECIMAL, Kind.FLOAT, Kind.DOUBLE)
_DATES = (Kind.DATE, Kind.DATETIME, Kind.TIMESTAMP)
_WKB_POINT = 1
_WAYS = {
    "boolean": "Compare it, as in \"{} = 'Y' AS name\".",
    "date": 'Convert it, as in "CAST({} AS DATETIME) AS name".',
    "geo_point": 'Make a point of two columns, as in "POINT(lon, lat) AS location".',
    "object": "That is for JSON, and for a relation with key_by.",
    "nested": "That is for a `many` relation, and for JSON.",
}


def typed_rule(column: Column, type_name: str | None) -> ValueRule:
    if column.element:
        return typed_rule(column.element, type_name).of_each()
    if type_name is None:
        return rule_for(column)
    rule = _RULE_MAKERS[type_name](column)
    if rule is None:
        way = _WAYS.get(type_name, "").format(column.name)
        raise BrokenEntity(
            f"{column.name} ({column.declared_type}) cannot be given the type {type_name}. {way}"
        )
    return rule


def _boolean(column: Column) -> ValueRule | None:
    return RULES[Kind.BOOLEAN] if column.kind in (*_NUMBERS, Kind.BOOLEAN) else None


def _keyword(column: Column) -> ValueRule | None:
    if column.kind is Kind.VECTOR or _is_point(column):
        return None
    if column.kind is Kind.BINARY:
        is_padded = column.declared_type.startswith("binary(")
        return ValueRule(KEYWORD, Reading.HEX, _unpadded_utf_8 if is_padded else _utf_8)
    if column.kind in _NUMBERS:
        return ValueRule(KEYWORD, Reading.BITS_AS_TEXT if column.kind is Kind.BIT else Reading.TEXT)
    return replace(rule_for(column), mapping=KEYWORD)


def _text(column: Column) -> ValueRule | None:
    rule = _keyword(column)
    return rule and replace(rule, mapping=RULES[Kind.TEXT].mapping)


def _date(column: Column) -> ValueRule | None:
    if column.kind in _DATES:
        return rule_for(column)
    if column.kind is Kind.INTEGER and not column.declared_type.startswith("year"):
        return ValueRule(DATE, Reading.AS_IS, _from_unix_time, is_number=True)
    return ValueRule(DATE, Reading.AS_IS, _date_in_text) if column.kind is Kind.TEXT else None


def _geo_point(column: Column) -> ValueRule | None:
    return ValueRule({"type": "geo_point"}, Reading.POINT, _point) if _is_point(column) else None


def _object(column: Column) -> ValueRule | None:
    return (
        ValueRule(SEARCHABLE_OBJECT, Reading.AS_IS, decode_json)
        if column.kind in (Kind.JSON, Kind.TEXT)
        else None
    )


def _nested(column: Column) -> ValueRule | None:
    """Only the properties that a mapping file names are searchable, so that stored JSON cannot grow the mapping."""
    rule = _object(column)
    return rule and replace(rule, mapping={"type": "nested", "dynamic": False})


def _is_point(column: Column) -> bool:
    return column.declared_type == "point" or (
        column.kind is Kind.BINARY and column.declared_type.startswith(("point", "geometry"))
    )


def _utf_8(stored_hex: str) -> str:
    return bytes.fromhex(stored_hex).decode()


def _unpadded_utf_8(stored_hex: str) -> str:
    return _utf_8(stored_hex).rstrip("\0")


def _date_in_text(text: str) -> str | None:
    return (
        iso_8601(text) if text[:4].isdecimal() and len(text) <= len("2024-01-31 09:30:00") else text or None
    )


def _from_unix_time(seconds: int) -> str | None:
    try:
        return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z") if seconds else None
    except (OverflowError, OSError) as error:
        raise ValueError(f"{seconds} is no Unix time") from error


def _point(stored_hex: str) -> dict[str, float]:
    stored = bytes.fromhex(stored_hex)
    byte_order = "<" if stored[4] else ">"
    (shape,) = struct.unpack_from(f"{byte_order}I", stored, 5)
    if shape != _WKB_POINT:
        raise ValueError("it is not a point")
    lon, lat = struct.unpack(f"{byte_order}dd", stored[-16:])
    return {"lat": lat, "lon": lon}


_RULE_MAKERS = {
    "boolean": _boolean,
    "text": _text,
    "keyword": _keyword,
    "date": _date,
    "geo_point": _geo_point,
    "object": _object,
    "nested": _nested,
}
