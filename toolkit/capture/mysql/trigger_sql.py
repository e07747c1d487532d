"""The pieces of stored-program SQL that triggers are made of.

A trigger runs inside the application's write, and outlives migrations that it knows nothing of. So every
statement sits under a handler, and no variable holds a column's value under a declared type.
"""

from collections.abc import Iterable, Mapping

from toolkit.database.mysql.dialect import MySQL
from toolkit.database.mysql.sql import literal
from toolkit.database.sql import all_of, row_of
from toolkit.database.tables import Column, Kind
from toolkit.outbox.signals import insert_into

Lines = list[str]
Image = Mapping[Column, str]
"""SQL for the stored value of each column of one row."""


def insert_signal(entity_type: str, event_type: str, ids: str, metadata: str) -> Lines:
    """All but the entity type are SQL. INSERT ... SELECT is never used: its AUTO-INC lock stalls other writers."""
    return [insert_into(MySQL()), f"  VALUES ({literal(entity_type)}, {event_type}, {ids}, {metadata});"]


def any_differs(columns: Iterable[Column]) -> str:
    alike = (
        f"{form.format(f'OLD.{column.sql}')} <=> {form.format(f'NEW.{column.sql}')}"
        for column in columns
        for form in _compared_forms(column)
    )
    return f"NOT ({all_of(alike)})"


def _compared_forms(column: Column) -> list[str]:
    """Bytes show edits of case, accents and trailing spaces, whatever type the column comes to have."""
    forms = ["CAST({} AS BINARY)"]
    if not (column.collation or column.kind in (Kind.JSON, Kind.BINARY, Kind.VECTOR)):
        # A FLOAT's text is rounded. This form is also the quicker one, and so goes first.
        forms.insert(0, "{}")
    if column.kind is Kind.TIMESTAMP:
        # MySQL compares in the writer's time zone, where an hour comes twice when the clocks go back.
        forms.append("UNIX_TIMESTAMP({})")
    return forms


def unless_surely_not(conditions: Iterable[str | None], statements: Lines) -> Lines:
    """A condition that cannot be worked out, as when a column is gone or a value is too long, counts as true."""
    for condition in reversed(list(filter(None, conditions))):
        test = [
            "DECLARE CONTINUE HANDLER FOR SQLEXCEPTION, SQLWARNING SET reindex_matters = TRUE;",
            f"SET reindex_matters = {condition};",
        ]
        statements = block(test) + conditional("reindex_matters", statements)
    return statements


def ignoring_errors(statements: Lines) -> Lines:
    return block(["DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END;", *statements])


def json_object(members: Mapping[str, str | dict[str, str]]) -> str:
    pairs = (
        f"{literal(name)}, {value if isinstance(value, str) else json_object(value)}"
        for name, value in members.items()
    )
    return f"JSON_OBJECT{row_of(pairs)}"


def json_scalar(value: str) -> str:
    """A number or a quoted string, by the type that the value has when the trigger runs."""
    return f"TRIM(LEADING '[' FROM TRIM(TRAILING ']' FROM CONVERT(JSON_ARRAY({value}) USING utf8mb4)))"


def conditional(condition: str, statements: Lines) -> Lines:
    return [f"IF {condition} THEN", *indent(statements), "END IF;"]


def block(statements: Lines) -> Lines:
    return ["BEGIN", *indent(statements), "END;"]


def indent(lines: Lines) -> Lines:
    return ["  " + line for line in lines]
