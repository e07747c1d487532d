"""Tables, columns and foreign keys as plain values."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolkit.database.dialect import Dialect

KeyValue = int | str
"""A join or key column's value as it travels through JSON: a number, text, or binary as hex."""


class Kind(Enum):
    INTEGER = auto()
    BIT = auto()
    DECIMAL = auto()
    FLOAT = auto()
    DOUBLE = auto()
    DATE = auto()
    DATETIME = auto()
    TIMESTAMP = auto()
    TIME = auto()
    TEXT = auto()
    ENUM = auto()
    SET = auto()
    JSON = auto()
    BINARY = auto()
    VECTOR = auto()
    BOOLEAN = auto()
    ARRAY = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Column:
    dialect: Dialect = field(compare=False, repr=False)
    name: str
    kind: Kind
    declared_type: str
    collation: str | None
    nullable: bool
    generated: bool
    is_volatile: bool = False
    """It is generated from something other than its own row."""
    cast_type: str | None = None
    """The type that a key must be cast to, on a server that compares only like with like."""
    key_form: str | None = None
    """A pattern that every key of it matches, on a server that would raise an error for any other."""
    element: Column | None = None
    """For an array."""

    @property
    def sql(self) -> str:
        return self.dialect.quote(self.name)

    def of(self, alias: str | None) -> str:
        return f"{alias}.{self.sql}" if alias else self.sql

    @property
    def is_whole_number(self) -> bool:
        return self.kind in (Kind.INTEGER, Kind.BIT)

    def as_key(self, stored: str) -> str:
        """SQL that turns this column's stored value into a KeyValue."""
        return self.dialect.as_key(self, stored)

    def from_key(self, key: str) -> str:
        """SQL that makes a KeyValue comparable with this column, by its own collation and its index."""
        return self.dialect.from_key(self, key)

    def comparable(self, other: Column, stored: str) -> str:
        """SQL that lets another column's stored value be compared with this one, as a key of that column would be."""
        return self.dialect.comparable(self, other, stored)

    def key_literal(self, value: KeyValue) -> str:
        return self.from_key(self.dialect.literal(value))


@dataclass(frozen=True)
class ForeignKey:
    table: str
    columns: tuple[str, ...]
    referenced_table: str
    referenced_columns: tuple[str, ...]
    on_delete: str
    on_update: str
    referenced_database: str | None = None


@dataclass(frozen=True)
class Index:
    name: str
    columns: tuple[str, ...]
    unique: bool


def leading_index(indexes: Iterable[Index], columns: Collection[Column]) -> str | None:
    """The name of an index that begins with these columns, in any order."""
    names = {column.name for column in columns}
    return next((index.name for index in indexes if set(index.columns[: len(names)]) == names), None)


@dataclass(frozen=True, eq=False)
class Table:
    dialect: Dialect
    name: str
    columns: dict[str, Column]
    indexes: tuple[Index, ...]
    foreign_keys: tuple[ForeignKey, ...]
    flaw: tuple[str, str] | None = None
    """Why a change to it and an outbox row could not stand or fall together, and the statement that mends that."""
    has_other_doors: bool = False
    """Its rows can also be written under another table's name, as a partition's can."""

    @property
    def sql(self) -> str:
        return self.dialect.table(self.name)

    @property
    def alias(self) -> str:
        """The name that its columns go under, in a query that reads it."""
        return self.dialect.alias(self.name)

    @property
    def primary_key(self) -> tuple[Column, ...]:
        names = next((index.columns for index in self.indexes if index.name == "PRIMARY"), ())
        return tuple(self.columns[name] for name in names)

    def find_column(self, name: str) -> Column | None:
        """As the server would, in any letter case."""
        if name in self.columns:
            return self.columns[name]
        return next((column for column in self.columns.values() if column.name.lower() == name.lower()), None)

    def spell(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """A foreign key that was made before this table may name its columns in another letter case."""
        columns = map(self.find_column, names)
        return tuple(column.name if column else name for name, column in zip(names, columns, strict=True))

    def is_unique(self, columns: tuple[Column, ...]) -> bool:
        names = {column.name for column in columns}
        return any(index.unique and names.issuperset(index.columns) for index in self.indexes)
