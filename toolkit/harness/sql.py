"""Plain SQL on a plain connection. The harness does not judge the product with the product's own code."""

from collections.abc import Sequence
from typing import Any

from toolkit.harness.flavours import Connection, flavour_of
from toolkit.harness.flavours.flavour import Phrases

__all__ = ["Connection", "literal", "phrases", "query", "quoted", "reason"]


def query(connection: Connection, sql: str, parameters: Any = None) -> Sequence[Any]:
    return flavour_of(connection).query(connection, sql, parameters)


def quoted(name: str) -> str:
    """`query` gives it the quotes that its server wants."""
    return f"`{name.replace('`', '``')}`"


def literal(connection: Connection, value: object) -> str:
    return flavour_of(connection).literal(connection, value)


def phrases(connection: Connection) -> Phrases:
    return flavour_of(connection).phrases


def reason(error: Exception) -> str:
    """The server's own words."""
    return str(error.args[-1]).partition("\n")[0]
