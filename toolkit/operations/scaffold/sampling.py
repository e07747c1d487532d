"""Some types can only be told from the values. These look at a table's first rows."""

from toolkit.database.sql import Queryable
from toolkit.database.tables import Column, Kind, Table

_ROWS = 1000
_BYTES = 200


def likely_type(connection: Queryable, table: Table, column: Column) -> str | None:
    """For `types`, where the column's own would serve a search badly."""
    if column.declared_type.startswith("point") and not column.element:
        return "geo_point"
    if column.declared_type.startswith(("tinyint(1)", "bit(1)")):
        return "boolean" if _first_values(connection, table, f"{column.sql} + 0") <= {0, 1} else None
    if column.kind is Kind.BINARY and column.declared_type.endswith((")", "blob")):
        values = _first_values(connection, table, f"LEFT({column.sql}, {_BYTES})") - {b""}
        return "text" if values and all(map(_is_text, values)) else None
    return None


def _first_values(connection: Queryable, table: Table, sql: str) -> set[object]:
    return {value for (value,) in connection.rows(f"SELECT {sql} FROM {table.sql} LIMIT {_ROWS}")} - {None}


def _is_text(start: object) -> bool:
    assert isinstance(start, bytes)
    # The last character may have been cut in two.
    text = start.rstrip(b"\0").decode(errors="replace")
    whole = text[:-1] if len(start) == _BYTES else text
    return "\ufffd" not in whole and "".join(whole.split()).isprintable()
