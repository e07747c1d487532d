"""Names and values inside generated SQL, which must read the same under any sql_mode and character set."""

from toolkit.database.text import stored_bytes

SQL_MODE = "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION"
NO_LIMIT = 2**64 - 1
EVERY_ROW = f"LIMIT {NO_LIMIT}"
"""For a SELECT in an application's session, whose sql_select_limit would cut it short, even in a trigger."""


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(value: int | str | None) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, int):
        return str(value)
    if value.isascii() and value.isprintable() and "\\" not in value:
        return "'" + value.replace("'", "''") + "'"
    return f"_utf8mb4 X'{stored_bytes(value).hex()}'"
