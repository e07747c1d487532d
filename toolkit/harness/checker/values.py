"""What is the same about values and ids on every kind of database."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from toolkit.harness.checker.schema import Column

INTEGER_TYPES = ("tinyint", "smallint", "mediumint", "int", "bigint")


def is_declared_date(column: Column, declared: str | None) -> bool:
    return declared == "date" and (column.type in INTEGER_TYPES or bool(column.collation))


def declared_date(value: int | str) -> str | None:
    if isinstance(value, int):
        return f"{datetime(1970, 1, 1) + timedelta(seconds=value):%Y-%m-%dT%H:%M:%S}Z" if value else None
    is_zero = re.match(r"0000|\d{4}-00|\d{4}-\d\d-00", value)
    return None if is_zero or not value else re.sub(r"^(\d{4}-\d\d-\d\d) ([\d:]{1,8})$", r"\1T\2", value)


def id_text(parts: Sequence[object]) -> str:
    """The _id that a key's values make. Bytes come from binary columns alone."""
    texts = [part.hex() if isinstance(part, bytes) else str(part) for part in parts]
    return (
        texts[0]
        if len(texts) == 1
        else ":".join(re.sub("[%:]", lambda sign: f"%{ord(sign[0]):X}", text) for text in texts)
    )
