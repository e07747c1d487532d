"""Document ids: whole numbers for an integer key, text for any other."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from numbers import Integral
from uuid import UUID

from toolkit.database.tables import Column, KeyValue, Kind

Id = int | str
_WHOLE_NUMBER = re.compile(r"\s*([+-]?[0-9]{1,30})(\.0*)?\s*")
_INTEGER_RANGE = range(-(2**63), 2**64)


def parse_key(column: Column, given: object) -> KeyValue | None:
    """The value of `column` that `given` means, or None if it could not be one."""
    if type(given) is int and column.kind is Kind.INTEGER:
        return given if given in _INTEGER_RANGE else None
    if isinstance(given, bool):
        return None
    if isinstance(given, Integral) or (isinstance(given, float) and given.is_integer() and given < 2**53):
        given = int(given)
    elif isinstance(given, Decimal | UUID):
        given = str(given)
    if column.is_whole_number:
        digits = _WHOLE_NUMBER.fullmatch(given) if isinstance(given, str) else None
        if digits:
            given = int(digits[1])
        return given if isinstance(given, int) and given in _INTEGER_RANGE else None
    if column.kind is Kind.BINARY:
        given = given.hex() if isinstance(given, bytes) else given
        return given if isinstance(given, str) and re.fullmatch(r"([0-9a-fA-F]{2})*", given) else None
    is_text = isinstance(given, str) and not re.search("[\ud800-\udfff]", given)
    if column.cast_type and "\0" in str(given):
        # A server that casts its keys has no text with a NUL in it.
        return None
    if column.key_form and not re.fullmatch(column.key_form, str(given), re.ASCII):
        return None
    return str(given) if is_text or isinstance(given, int) else None


def chunked[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
