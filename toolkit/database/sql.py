"""The pieces of SQL that every server writes alike, and what can run them."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from toolkit.database.dialect import Dialect

Row = tuple[Any, ...]


class Spelled(Protocol):
    """A statement that each kind of server has in its own words."""

    def text(self, dialect: Dialect) -> str: ...


class Queryable(Protocol):
    @property
    def dialect(self) -> Dialect: ...

    def rows(self, sql: str) -> Sequence[Row]:
        """Run one finished statement."""


def row_of(expressions: Iterable[str]) -> str:
    return f"({', '.join(expressions)})"


def all_of(conditions: Iterable[str | None]) -> str:
    return " AND ".join(filter(None, conditions)) or "TRUE"
