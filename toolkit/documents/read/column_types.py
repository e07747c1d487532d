"""Notice that a column has changed its type since a tree was planned."""

from collections.abc import Sequence

from toolkit.database.session import Session
from toolkit.database.tables import Column, Table
from toolkit.documents.model.ids import chunked
from toolkit.documents.model.tree import Node, routes

# The servers join at most 61 tables.
_TABLES_PER_QUERY = 60


def type_queries(root: Node) -> list[str]:
    """Queries that read no row, and whose results describe every column that the tree reads."""
    read: dict[Table, dict[Column, None]] = {}
    for *_, node in routes(root):
        read.setdefault(node.table, {}).update(dict.fromkeys(node.columns_read))
    return [_query(tables) for tables in chunked(read.items(), _TABLES_PER_QUERY)]


def read_types(session: Session, queries: Sequence[str]) -> list[object]:
    """Inside a transaction, this also keeps the tables from being altered until it ends."""
    return [session.described_rows(query) for query in queries]


def _query(tables: Sequence[tuple[Table, dict[Column, None]]]) -> str:
    columns = [(f"{table.sql}.{column.sql}", column) for table, read in tables for column in read]
    # A result describes a column's type but not its collation.
    collations = ", ".join(f"COLLATION({sql})" for sql, column in columns if column.collation) or "''"
    select = ", ".join([*(sql for sql, _ in columns), f"CONCAT_WS(' ', {collations})"])
    # With an aggregate, the result has one row even though none is read.
    return f"SELECT {select}, COUNT(*) FROM {', '.join(table.sql for table, _ in tables)} WHERE FALSE"
