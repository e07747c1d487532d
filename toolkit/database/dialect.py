"""How one kind of server spells what the toolkit asks of every kind. A dialect needs no driver."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from importlib import import_module
from re import Pattern
from typing import Any, ClassVar, NamedTuple

from toolkit.database.sql import Queryable, Row, row_of
from toolkit.database.tables import Column, Kind, Table

MOST_PACKED_BYTES = 16_000_000


class Reading(Enum):
    """The forms in which a stored value can be selected."""

    AS_IS = auto()
    TEXT = auto()
    EXACT_FLOAT = auto()
    HEX = auto()
    BITS = auto()
    BITS_AS_TEXT = auto()
    TRUTH = auto()
    POINT = auto()
    """Four spare bytes and then WKB, in hex."""


class Grammar(NamedTuple):
    """What a user's own SQL may hold."""

    name: str
    """As sqlglot knows it."""
    before_a_bracket: Pattern[str]
    """A list of what is allowed, because any other name could be a stored function that reads tables."""
    aggregates: tuple[str, ...]
    outside_the_row: Pattern[str]
    strings_outside_the_row: tuple[str, ...]
    interval_example: str


@dataclass(frozen=True)
class Dialect(ABC):
    name: ClassVar[str]
    """That of its folder, here and among the trigger generators."""
    grammar: ClassVar[Grammar]
    unjoinable_kinds: ClassVar[tuple[Kind, ...]]
    """Their text is inexact or depends on the session, so they cannot travel through the outbox."""
    ignores_case: ClassVar[bool]
    """When the outbox compares entity types."""
    knows_writers_zone: ClassVar[bool]
    """Whether an outbox row's `created_at` means one moment, whoever wrote it."""
    now: ClassVar[str]
    set_instant: ClassVar[str | None]
    instant: ClassVar[str]
    """The same moment in every query of a snapshot, once `set_instant` has run."""
    random: ClassVar[str]
    activity_view: ClassVar[str]

    def module(self, job: str) -> Any:
        """One of this folder's modules. They are imported only when needed, as each may bring a library with it."""
        return import_module(f"toolkit.database.{self.name}.{job}")

    # Names and values

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def literal(self, value: int | str | None) -> str:
        """It reads the same under any settings of the session."""

    def json_literal(self, text: str | None) -> str:
        return self.literal(text)

    def table(self, name: str) -> str:
        return self.quote(name)

    def own_table(self, name: str) -> str:
        """One of the toolkit's."""
        return self.table(name)

    def alias(self, table: str) -> str:
        return self.quote(table)

    def table_name(self, written: str) -> str:
        """The one name by which the toolkit knows a table."""
        return written

    # Keys, as Column describes them

    @abstractmethod
    def as_key(self, column: Column, stored: str) -> str: ...

    @abstractmethod
    def from_key(self, column: Column, key: str) -> str: ...

    def from_any_text(self, column: Column, text: str) -> str:
        return self.from_key(column, text)

    @abstractmethod
    def comparable(self, column: Column, other: Column, stored: str) -> str: ...

    def parent_side(self, parent: Column, child: Column) -> str:
        """A parent's column, to be compared with keys of the child's."""
        return self.comparable(child, parent, parent.sql)

    def is_one_of(self, sides: Sequence[str], rows: Iterable[str]) -> str:
        return f"{row_of(sides)} IN {row_of(rows)}"

    @abstractmethod
    def listed_keys(self, columns: Sequence[Column], keys: Sequence[Row]) -> str:
        """A table `reindex_wanted`. It has `reindex_number`, from 1, and `reindex_key0` and so on."""

    def text_operand(self, key: str) -> str:
        """A key that a function on text will take."""
        return key

    @abstractmethod
    def joined_text(self, parts: Sequence[str]) -> str:
        """It is NULL if any part is."""

    # Reading rows

    @abstractmethod
    def read(self, reading: Reading, column: Column, stored: str) -> str: ...

    def truth(self, condition: str) -> str:
        """1 or 0."""
        return f"({condition} IS TRUE)"

    @abstractmethod
    def packed_part(self, selected: str, *, is_number: bool) -> str: ...

    @abstractmethod
    def packed(self, parts: Sequence[str], separator: str, ordering: str) -> str:
        """An aggregate of all the parts of all the rows. It is cut short, or NULL, past MOST_PACKED_BYTES."""

    def sorts_alike(self, column: Column) -> bool:
        """Whether `packed` orders by it as a plain query does."""
        return True

    def sort_term(self, column: Column) -> str:
        """What to order by, so that the order agrees with comparisons against keys."""
        return column.sql

    @abstractmethod
    def as_bytes(self, stored: str) -> str: ...

    @abstractmethod
    def shifted(self, moment: str, count: int, unit: str) -> str: ...

    @abstractmethod
    def moment(self, utc: str) -> str: ...

    @abstractmethod
    def locking_read(
        self,
        connection: Queryable,
        table: Table,
        by: Sequence[Column],
        select: str,
        where: str,
        *,
        is_exclusive: bool,
    ) -> str:
        """For an application's own transaction. It locks only the rows that it finds."""

    @abstractmethod
    def type_queries(self, read: Mapping[Table, Collection[Column]]) -> list[str]:
        """For `Session.read_types`."""

    # Statements for people to run

    @abstractmethod
    def add_index_sql(self, table: Table, columns: Sequence[Column]) -> str: ...

    @abstractmethod
    def script(self, statements: Sequence[str]) -> str:
        """A file for the server's command-line client."""
