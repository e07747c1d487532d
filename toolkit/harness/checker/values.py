"""A stored value as a document shows it."""

import base64
import struct
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from toolkit.harness.checker import exact_json
from toolkit.harness.checker.schema import Column

INTEGER_TYPES = ("tinyint", "smallint", "mediumint", "int", "bigint")


def selected(column: Column, stored: str) -> str:
    """SQL that reads the value whole, in any session time zone."""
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


def shown(column: Column, value: Any) -> Any:
    if value is None:
        return None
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
