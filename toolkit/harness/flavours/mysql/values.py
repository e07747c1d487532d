"""A stored value as a document shows it."""

import base64
import struct
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from toolkit.harness.checker import exact_json
from toolkit.harness.checker.schema import Column
from toolkit.harness.checker.values import INTEGER_TYPES, declared_date, is_declared_date


def selected(column: Column, stored: str, declared: str | None) -> str:
    if declared == "geo_point":
        return f"ST_AsBinary(ST_GeomFromWKB(SUBSTRING(CAST({stored} AS BINARY), 5)))"
    if declared in ("text", "keyword") and column.type in (
        *INTEGER_TYPES,
        "year",
        "decimal",
        "float",
        "double",
    ):
        return f"CONCAT({stored})"
    match column.type:
        case "date" | "datetime" | "time":
            return f"CONCAT({stored})"
        case "timestamp":
            return f"UNIX_TIMESTAMP({stored})"
        case "float":
            return f"CAST({stored} AS DOUBLE)"
        case "bit":
            return f"{stored} + 0"
    return stored


def shown(column: Column, value: Any, declared: str | None) -> Any:
    if value is None:
        return None
    if declared == "boolean":
        return bool(value)
    if declared == "geo_point":
        return dict(zip(("lon", "lat"), struct.unpack("<dd", value[5:]), strict=True))
    if declared in ("object", "nested"):
        return exact_json.decode(value)
    if declared in ("text", "keyword") and isinstance(value, bytes):
        return (value.rstrip(b"\0") if column.type == "binary" else value).decode()
    if declared in ("text", "keyword") and column.type in (*INTEGER_TYPES, "year", "bit", "float"):
        return str(value)
    if is_declared_date(column, declared):
        return declared_date(value)
    match column.type:
        case "date" | "datetime":
            year_month_day = map(int, value[:10].split("-"))
            return value.replace(" ", "T") if all(year_month_day) else None
        case "timestamp":
            seconds, point, fraction = str(value).partition(".")
            moment = datetime.fromtimestamp(int(seconds), UTC)
            return f"{moment:%Y-%m-%dT%H:%M:%S}{point}{fraction}Z" if value else None
        case "float":
            return _shortest(value)
        case "set":
            return [member for member in value.split(",") if member]
        case "json":
            return exact_json.decode(value)
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _shortest(stored: float) -> float:
    for decimals in range(9):
        candidate = float(f"{stored:.{decimals}e}")
        with suppress(OverflowError):
            if struct.unpack("<f", struct.pack("<f", candidate)) == (stored,):
                return candidate
    return stored
