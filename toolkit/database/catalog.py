"""Table definitions, read from a live connection."""

from functools import cached_property

from toolkit.database.session import Session
from toolkit.database.sql import Queryable
from toolkit.database.tables import Column, Kind, Table
from toolkit.errors import BrokenEntity, did_you_mean

PARTITION = "a partition"


class Catalog:
    """Reads each table once, so make a new one to see a schema change."""

    def __init__(self, connection: Queryable) -> None:
        self._connection = connection
        self._reader = connection.dialect.module("catalog")
        self._tables: dict[str, Table] = {}

    @cached_property
    def _listed(self) -> dict[str, str | None]:
        """For each name, what it is if it is no ordinary table."""
        return dict(self._reader.list_tables(self._connection))

    @property
    def table_names(self) -> list[str]:
        return sorted(name for name, oddity in self._listed.items() if oddity is None)

    def table(self, written: str) -> Table:
        name = self._connection.dialect.table_name(written)
        if name not in self._listed:
            hint = did_you_mean(name, self.table_names)
            raise BrokenEntity(f"the database has no table {name!r} that this user can read. {hint}")
        if self._listed[name] not in (None, PARTITION):
            raise BrokenEntity(
                f"{name!r} is {self._listed[name]}, whose changes cannot be tracked. Name its tables."
            )
        if name not in self._tables:
            self._tables[name] = self._reader.read_table(self._connection, name)
        return self._tables[name]

    def result_of(self, table: Table, expression: str, name: str, *, is_point: bool) -> Column | None:
        """None on an application's connection, where only the columns that it reads matter."""
        if not isinstance(self._connection, Session):
            return None
        return self._connection.result_of(table, expression, name, is_point=is_point)


def text_column(table: Table, name: str) -> Column:
    return Column(table.dialect, name, Kind.TEXT, "text", None, nullable=True, generated=True)
