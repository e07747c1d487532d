"""The pieces of stored-program SQL that triggers are made of.

Rows that a foreign key is about to change are read with a cursor and signalled one INSERT at a time. An
INSERT ... SELECT would hold the outbox's AUTO-INC lock, stalling every other writer, and an aggregate would
be cut short by the writer's group_concat_max_len.
"""

from collections.abc import Iterable, Mapping

from toolkit.capture.plan import Action
from toolkit.database.failures import NO_SUCH_COLUMN, NO_SUCH_INDEX, NO_SUCH_TABLE
from toolkit.database.sql import EVERY_ROW, all_of, literal, quote, row_of
from toolkit.database.tables import Column, Kind, leading_index

Lines = list[str]
Image = Mapping[Column, str]
"""SQL for each column's value, in the form of a key."""

_NOTE_MISSED = f"DECLARE EXIT HANDLER FOR {NO_SUCH_COLUMN}, {NO_SUCH_TABLE} SET reindex_missed = TRUE;"


def for_each_referrer(
    number: int,
    action: Action,
    key: Image,
    variables: Mapping[Column, str],
    visit: Lines,
    limit: str = EVERY_ROW,
) -> Lines:
    """A locking read, or it could miss a row committed since the writer's snapshot began.

    It names the foreign key's index, because a table scan would lock other parents' rows. The server drops
    that index silently when a wider one is added, so there is a second cursor that names none.
    """
    table = action.change.table
    select = ", ".join(column.as_key(column.sql) for column in variables) or "TRUE"
    matching = all_of(f"{column.sql} = {column.from_key(value)}" for column, value in key.items())
    index = leading_index(table.indexes, key) or "PRIMARY"
    hinted, plain, is_plain = (f"reindex_{word}_{number}" for word in ("hinted", "plain", "is_plain"))
    into = ", ".join(variables.values()) or "reindex_changed"
    return block(
        [
            *(f"DECLARE {name} {variable_type(column)};" for column, name in variables.items()),
            f"DECLARE {is_plain} BOOLEAN DEFAULT FALSE;",
            *(
                f"DECLARE {cursor} CURSOR FOR SELECT {select} FROM {table.sql}{hint} "
                f"WHERE {matching} {limit} LOCK IN SHARE MODE;"
                for cursor, hint in ((hinted, f" FORCE INDEX ({quote(index)})"), (plain, ""))
            ),
            "DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;",
            _NOTE_MISSED,
            *block([f"DECLARE EXIT HANDLER FOR {NO_SUCH_INDEX} SET {is_plain} = TRUE;", f"OPEN {hinted};"]),
            f"IF {is_plain} THEN OPEN {plain}; END IF;",
            "LOOP",
            *indent(
                [
                    f"IF {is_plain} THEN FETCH {plain} INTO {into}; ELSE FETCH {hinted} INTO {into}; END IF;",
                    *visit,
                ]
            ),
            "END LOOP;",
        ]
    )


def variable_type(column: Column) -> str:
    """Wider than the column, so that widening the column later cannot overflow it."""
    return "DECIMAL(20)" if column.is_whole_number else "LONGTEXT CHARACTER SET utf8mb4"


def read_variables(variables: Mapping[Column, str]) -> dict[Column, str]:
    """MariaDB puts a bare variable into JSON as a string, whatever its type."""
    return {column: f"{name} + 0" if column.is_whole_number else name for column, name in variables.items()}


def any_differs(columns: Iterable[Column]) -> str:
    alike = (
        f"{form.format(f'OLD.{column.sql}')} <=> {form.format(f'NEW.{column.sql}')}"
        for column in columns
        for form in _compared_forms(column)
    )
    return f"NOT ({all_of(alike)})"


def _compared_forms(column: Column) -> list[str]:
    if column.kind is Kind.TIMESTAMP:
        # MySQL compares in the writer's time zone, where an hour comes twice when the clocks go back.
        # The plain form still serves if the column is altered to a type with a wider range.
        return ["{}", "UNIX_TIMESTAMP({})"]
    # As bytes, to see edits of case, accents and trailing spaces.
    return ["CAST({} AS BINARY)" if column.collation or column.kind in (Kind.JSON, Kind.BINARY) else "{}"]


def if_changed(columns: Iterable[Column], statements: Lines) -> Lines:
    """A column that has been dropped or renamed counts as changed."""
    comparison = [
        f"DECLARE CONTINUE HANDLER FOR {NO_SUCH_COLUMN} SET reindex_changed = TRUE;",
        f"SET reindex_changed = {any_differs(columns)};",
    ]
    return block(comparison) + conditional("reindex_changed", statements)


def json_object(members: Mapping[str, str | dict[str, str]]) -> str:
    pairs = (
        f"{literal(name)}, {value if isinstance(value, str) else json_object(value)}"
        for name, value in members.items()
    )
    return f"JSON_OBJECT{row_of(pairs)}"


def guarded(statements: Lines) -> Lines:
    return block([_NOTE_MISSED, *statements])


def conditional(condition: str, statements: Lines) -> Lines:
    return [f"IF {condition} THEN", *indent(statements), "END IF;"]


def block(statements: Lines) -> Lines:
    return ["BEGIN", *indent(statements), "END;"]


def indent(lines: Lines) -> Lines:
    return ["  " + line for line in lines]
