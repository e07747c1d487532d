"""Tables as the checker knows them. Types go by MySQL's names where it has one."""

from dataclasses import dataclass, field

from toolkit.harness.flavours import Connection, Flavour, flavour_of


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    declaration: str
    charset: str | None
    """On PostgreSQL, the type that decides how its text compares."""
    collation: str | None
    length: int | None
    nullable: bool
    generated: bool
    is_array: bool = False
    """The rest then describes its elements."""


@dataclass
class ForeignKey:
    referenced_table: str
    pairs: dict[str, str] = field(default_factory=dict)
    """Referring column to referenced column."""


@dataclass(eq=False)
class Table:
    name: str
    flavour: Flavour
    columns: dict[str, Column] = field(default_factory=dict)
    unique_keys: dict[str, list[str]] = field(default_factory=dict)
    foreign_keys: dict[str, ForeignKey] = field(default_factory=dict)

    @property
    def sql(self) -> str:
        return self.flavour.table_sql(self.name)

    @property
    def alias(self) -> str:
        return self.flavour.table_alias(self.name)

    @property
    def primary_key(self) -> list[str]:
        return self.unique_keys.get("PRIMARY", [])


def reflect(connection: Connection) -> dict[str, Table]:
    return flavour_of(connection).reflect(connection)
