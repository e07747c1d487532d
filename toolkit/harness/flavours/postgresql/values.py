"""A stored value as a document shows it, starting from the server's own JSON."""

import base64
import re
from typing import Any

from toolkit.harness.checker import exact_json
from toolkit.harness.checker.schema import Column
from toolkit.harness.checker.values import INTEGER_TYPES, declared_date, is_declared_date

_INEXACT = ("decimal", "float", "double")
_TIMES = ("date", "datetime", "timestamp")
_KEPT_BY_JSON = (*INTEGER_TYPES, *_INEXACT, *_TIMES, "bool", "json")
_ENDS_OF_TIME = {"-infinity": "0001-01-01T00:00:00", "infinity": "9999-12-31T23:59:59"}


def selected(column: Column, stored: str, declared: str | None) -> str:
    is_text = column.type not in _KEPT_BY_JSON or (
        declared in ("text", "keyword") and column.type not in _TIMES
    )
    return f"to_json({stored}{f'::text{"[]" * column.is_array}' * is_text})::text"


def shown(column: Column, value: Any, declared: str | None) -> Any:
    if value is None:
        return None
    decoded = exact_json.decode(value)
    if column.is_array:
        return [_one(column, item, declared) for item in _flattened(decoded, column)]
    return _one(column, decoded, declared)


def _flattened(items: list[Any], column: Column) -> list[Any]:
    while column.type != "json" and items and isinstance(items[0], list):
        items = [item for inner in items for item in inner]
    return items


def _one(column: Column, value: Any, declared: str | None) -> Any:
    if value is None or (column.type in _INEXACT and value in ("NaN", "Infinity", "-Infinity")):
        return None
    if declared == "boolean":
        return bool(value)
    if declared == "geo_point" and column.type == "point":
        return dict(zip(("lon", "lat"), map(float, value.strip("()").split(",")), strict=True))
    if column.type == "varbinary":
        raw = bytes.fromhex(value[2:])
        return raw.decode() if declared in ("text", "keyword") else base64.b64encode(raw).decode()
    if declared in ("object", "nested") and column.collation:
        return exact_json.decode(value)
    if is_declared_date(column, declared):
        return declared_date(value)
    if column.type in ("float", "double") and not isinstance(value, str):
        # The server writes 1.0 as 1, which is another name under `key_by`.
        return float(value)
    return _time(column, value) if column.type in _TIMES else value


def _time(column: Column, text: str) -> str:
    if text in _ENDS_OF_TIME:
        text = _ENDS_OF_TIME[text][: 10 if column.type == "date" else None]
    before_christ = re.fullmatch(r"(\d+)(-.*) BC", text)
    if before_christ:
        year = 1 - int(before_christ[1])
        text = f"{year:0{5 if year else 4}}{before_christ[2]}"
    return text.removesuffix("+00:00") + "Z" * (column.type == "timestamp")
