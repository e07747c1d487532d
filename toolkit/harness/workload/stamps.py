"""Rising seven-digit numbers that the workload writes into rows, and finds again in documents.

A stamp is found by its digits, wherever a transform has moved it, and it dates the row that it came from.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

DIGITS = 7

_FIRST = 7_000_001  # The next million fit a signed MEDIUMINT.
_STAMP = re.compile(r"(?<![\d.])7\d{6}(?!\d)")


class RowName(NamedTuple):
    table: str
    key: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.table} {', '.join(self.key)}"


@dataclass(frozen=True)
class Edit:
    """Documents that a write changed, each with the stamp that it shows once the write has arrived."""

    entity: str
    stamps: dict[str, int]

    def __iter__(self) -> Iterator[str]:
        return iter(self.stamps)

    def __len__(self) -> int:
        return len(self.stamps)


def numbers_in(text: str) -> set[int]:
    return set(map(int, _STAMP.findall(text)))


class Stamps:
    def __init__(self) -> None:
        self._numbers = count(_FIRST)
        self._in_the_data: set[int] = set()
        self._rows: dict[int, RowName] = {}

    def avoid(self, text: str) -> None:
        self._in_the_data |= numbers_in(text)

    def reserve(self, lowest: int) -> int:
        """A number for some other use, such as a new key, that is no stamp and never will be."""
        number = next(number for number in count(lowest) if number not in self._rows)
        self._in_the_data.add(number)
        return number

    def issue(self, row: RowName) -> int:
        stamp = next(number for number in self._numbers if number not in self._in_the_data)
        self._rows[stamp] = row
        return stamp

    def read(self, text: str) -> dict[RowName, int]:
        """The latest stamp of each row that shows in the text."""
        return {self._rows[number]: number for number in sorted(numbers_in(text)) if number in self._rows}
