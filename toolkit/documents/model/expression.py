"""A piece of the user's SQL, which reads one row and perhaps the clock."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from toolkit.database.dialect import Dialect
from toolkit.database.tables import Column, Kind

# The servers store a trigger's text in utf8mb3. Division and date_format follow settings of the session.
_UNFIT_FOR_A_TRIGGER = re.compile("[\U00010000-\U0010ffff/]|date_format", re.IGNORECASE)
_DEPENDS_ON_MODE = re.compile(r'["\\]|\|\|')

CLOCK_CALL = re.compile(r"(?i)now\s*\(\s*\d?\s*\)|(current|utc)_timestamp\b(\s*\(\s*\d?\s*\))?")
CLOCK_WORDS = re.compile(r"(?i)now\b|_timestamp")
"""Any text that holds such a call has one of these, however it has been escaped."""


class Clock(Enum):
    NOW = auto()


@dataclass(frozen=True)
class Interval:
    count: int = 0
    unit: str = "SECOND"

    def added_to(self, moment: str, dialect: Dialect) -> str:
        return dialect.shifted(moment, self.count, self.unit) if self.count else moment

    @property
    def has_fixed_length(self) -> bool:
        return self.unit not in ("MONTH", "QUARTER", "YEAR")


@dataclass(frozen=True)
class Moment:
    """A condition's result can change when `column + column_shift` meets `NOW() + clock_shift`."""

    column: Column
    column_shift: Interval
    clock_shift: Interval


@dataclass(frozen=True)
class Expression:
    sql: str
    """As it was written."""
    parts: tuple[str | Column | Clock, ...]
    """The same text, with each mention of a column or of the clock taken out."""
    moments: tuple[Moment, ...] = ()
    is_aggregate: bool = False

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(dict.fromkeys(part for part in self.parts if isinstance(part, Column)))

    @property
    def fits_a_trigger(self) -> bool:
        """A trigger keeps its creator's sql_mode and character set, but takes the writer's time zone and locale.

        Nor can it go by the clock: a row's moment may pass between the write and its commit.
        """
        depends_on_zone = any(column.kind is Kind.TIMESTAMP or column.generated for column in self.columns)
        return not (depends_on_zone or self.moments or _UNFIT_FOR_A_TRIGGER.search(self.sql))

    @property
    def is_same_in_any_session(self) -> bool:
        return self.fits_a_trigger and self.sql.isascii() and not _DEPENDS_ON_MODE.search(self.sql)

    def on_row(self, values: Mapping[Column, str]) -> str:
        return self._written(values.__getitem__, None)

    def of(self, alias: str | None = None, now: str | None = None) -> str:
        """`now` replaces the server's clock."""
        return self._written(lambda column: column.of(alias), now)

    def _written(self, value_of: Callable[[Column], str], now: str | None) -> str:
        written = []
        for part in self.parts:
            if isinstance(part, Column):
                written.append(value_of(part))
            elif part is Clock.NOW:
                written.append(now or self.moments[0].column.dialect.now)
            else:
                written.append(part)
        return "".join(written)
